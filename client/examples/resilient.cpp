// Watches the connection, confirms a publish and pulls it back. Usage: example_resilient [URLS]

#include <holler/client.h>

#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char** argv) try {
  holler::Options options{.name = "billing"};
  options.on_event = [](const holler::Event& event) {
    if (event.kind == holler::Event::Kind::kDisconnected) {
      std::cerr << "may be missing messages: " << event.reason->what() << '\n';
    }
  };
  options.on_error = [](const holler::Error& error) { std::cerr << error.what() << '\n'; };
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl, options);

  holler::Inbox invoices = client.subscribe("invoices.#");

  try {
    client.publish_confirmed("invoices.eu", "42.00", {.headers = {{"currency", "EUR"}}}).get();
  } catch (const holler::Error& error) {
    if (error.code() != holler::Error::kUnknown) throw;
    std::cerr << "it may have arrived; send it again only if a repeat does no harm\n";
  }

  if (const auto invoice = invoices.next(5s)) {
    std::cout << invoice->payload() << ' ' << invoice->header("currency").value_or("USD") << '\n';
  }
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
