// Joins the room where telnet users chat, until its input ends. Usage: example_chat [URL]

#include <holler/client.h>

#include <algorithm>
#include <cctype>
#include <iostream>
#include <string>

int main(int argc, char** argv) try {
  auto client = holler::Client::connect(argc > 1 ? argv[1] : holler::kDefaultUrl, {.name = "chat"});
  auto room = client.subscribe("room", [](const holler::Message& message) {
    // A payload can be any bytes, and a terminal would obey some of them.
    std::string text(message.payload());
    std::ranges::replace_if(text, [](unsigned char c) { return std::isprint(c) == 0; }, '?');
    std::cout << "> " << text << '\n' << std::flush;
  });
  std::cerr << "connected to " << client.broker().url << '\n';

  std::cin.tie(nullptr);  // Only the callback touches std::cout.
  for (std::string line; std::getline(std::cin, line);) client.publish("room", line);
  client.close();
} catch (const holler::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
