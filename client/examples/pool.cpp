// Runs jobs four at a time, and finds and retries one that failed. Usage: example_pool [URLS]

#include <holler/client.h>

#include <iostream>
#include <latch>
#include <stdexcept>

using namespace std::chrono_literals;

namespace {

std::latch all_tried(2);

void send_mail(std::string_view address) {
  all_tried.count_down();
  if (address.find('@') == std::string_view::npos) throw std::runtime_error("no such mailbox");
}

}  // namespace

int main(int argc, char** argv) try {
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl);
  client.declare_queue("mail", "mail.*", {.attempts = 1});
  client.publish("mail.welcome", "ada@example.com");
  client.publish("mail.welcome", "nobody");

  auto pool = client.work("mail", [](holler::Job& job) { send_mail(job.payload()); },
                          {.concurrency = 4, .time_limit = 1min});
  all_tried.wait();
  pool.close();  // Running jobs finish first.

  for (const holler::JobInfo& job : client.list_jobs("mail", {.state = "dead"}).jobs) {
    std::cout << job.message.payload() << ": " << job.last_error << '\n';
    client.retry_job("mail", job.id);
  }
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
