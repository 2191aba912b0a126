// Both stages of the pipeline of kills_test.py. Usage: pipeline_worker URL
//
// A job is a number. The first stage passes it on, and the second prints it.

#include <holler/client.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <thread>

using namespace std::chrono_literals;

namespace {

void pass_on(holler::Client& client, const holler::Job& job) {
  const std::string text(job.payload());
  const int number = std::stoi(text);
  if (number % 1000 == 13) throw std::runtime_error("unlucky");
  if (number % 100 == 7 && job.attempt() == 1) throw std::runtime_error("not yet");
  if (number % 5000 == 1) std::this_thread::sleep_for(3s);  // Longer than its deadline.
  client.publish_confirmed("second", text, {.id = text}).get();
}

// One write, so that lines neither mix nor wait in a buffer when the process is killed.
void print(const holler::Job& job) {
  const std::string line = std::string(job.payload()) + '\n';
  if (::write(STDOUT_FILENO, line.data(), line.size()) < 0) throw std::runtime_error("no output");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  auto client = holler::Client::connect(argv[1], {.max_reconnect_delay = 50ms});
  const auto first = client.work("first", [&](holler::Job& job) { pass_on(client, job); },
                                 {.concurrency = 64, .prefetch = 128});
  const auto second = client.work("second", print, {.concurrency = 2, .prefetch = 256});
  first.wait();
} catch (const std::exception&) {
  return 1;
}
