// Reads the current value of a topic from history. Usage: example_history [URLS]

#include <holler/client.h>

#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl);

  client.keep("prices.*", {.count = 100});
  client.publish("prices.pizza", "11");
  client.publish("prices.pizza", "12");
  client.flush();
  holler::Inbox prices = client.subscribe("prices.*", {.last = 1});  // Then live.
  if (const auto price = prices.next(5s)) {
    std::cout << price->seq() << ": " << price->topic() << " is " << price->payload() << '\n';
  }
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
