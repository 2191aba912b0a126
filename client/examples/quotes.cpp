// Sends and receives the messages of quote.proto. Usage: example_quotes [URL]

#include <holler/protobuf.h>

#include <iostream>

#include "quote.pb.h"

int main(int argc, char** argv) try {
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl);

  auto kitchen = holler::subscribe<shop::Order>(client, "orders.new", [](const shop::Order& order) {
    std::cout << "cooking " << order.count() << " x " << order.item() << '\n';
  });
  shop::Order order;
  order.set_item("pizza");
  order.set_count(2);
  holler::publish(client, "orders.new", order);

  auto till = holler::serve<shop::Order>(client, "quote", [](const shop::Order& request) {
    if (request.count() == 0) throw holler::Error(holler::Error::kResponder, "order something");
    shop::Quote quote;
    quote.set_cents(1200 * request.count());
    return quote;
  });
  const auto price = holler::unpack<shop::Quote>(holler::request(client, "quote", order).get());
  std::cout << price.cents() << " cents\n";
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
