// Speaks in the chat under a name, and lists a topic's subscribers. Usage: example_presence [URL]

#include <holler/client.h>

#include <iostream>

int main(int argc, char** argv) try {
  using namespace std::chrono_literals;
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl);

  const std::string name = client.set_nick("ci");
  auto room = client.subscribe("room.dev");
  auto mine = client.subscribe("_private." + name);
  client.publish("room.dev", "the build is green");
  client.publish("_private.ci", "a note to myself");
  if (const auto note = mine.next(5s)) std::cout << note->speaker() << " wrote to me\n";
  for (const holler::Subscriber& each : client.presence("room.dev").subscribers) {
    std::cout << each.name << " is listening\n";
  }
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
