// Publishes, subscribes, asks and answers. Usage: example_hello [URL]

#include <holler/client.h>

#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
  auto client = holler::Client::connect(argc > 1 ? argv[1] : "holler://localhost:4656");

  auto watch = client.subscribe("orders.*", [](const holler::Message& order) {
    std::cout << order.topic() << ": " << order.payload() << '\n';
  });  // Ends when `watch` does.
  client.publish("orders.new", "two pizzas");
  client.flush();  // All accepted, or it throws.

  auto service = client.serve("quote", [](const holler::Message& request) {
    return std::string(request.payload()) + " costs 12";
  });
  const holler::Message quote = client.request("quote", "a pizza", {.timeout = 2s}).get();
  std::cout << quote.payload() << '\n';

  client.close();
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
