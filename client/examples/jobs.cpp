// Queues a job, works on it, and shares requests through a queue. Usage: example_jobs [URLS]

#include <holler/client.h>

#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl);

  client.declare_queue("thumbnails", "photos.new", {.attempts = 5});
  client.publish("photos.new", "cat.jpg", {.priority = 5});
  client.flush();  // On disk, or it throws.

  auto worker = client.consume("thumbnails", [](holler::Job job) {
    std::cout << "resizing " << job.payload() << ", attempt " << job.attempt() << '\n';
    job.ack();  // Without this, the job is tried again.
  });

  client.declare_queue("quotes", "quote", {.ttl = 5s, .memory = true});
  auto replica = client.serve_queue("quotes", [](const holler::Message& request) {
    return std::string(request.payload()) + " costs 12";
  });
  const holler::Message quote = client.request("quote", "a pizza").get();
  client.close();
  std::cout << quote.payload() << '\n';
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
