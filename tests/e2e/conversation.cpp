#include "tests/e2e/conversation.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace holler::test {
namespace {

void play(const Broker& broker, std::initializer_list<Conversation> table, bool half_close) {
  auto listener = chatter(broker);
  listener.run("SUBSCRIBE #");
  for (const auto& conversation : table) {
    SCOPED_TRACE("sent " + testing::PrintToString(conversation.sent.substr(0, 200)));
    LineClient speaker(broker.next().endpoint());
    speaker.send(conversation.sent);
    if (half_close) speaker.half_close();
    EXPECT_EQ(codes(speaker.read_to_end()), conversation.replies);
    EXPECT_EQ(listener.sync(), conversation.heard);
  }
}

}  // namespace

std::string code(const std::string& line) {
  if (line.starts_with("+OK")) return line.substr(0, line.find_first_of(" \r"));
  if (line.starts_with("-ERR ")) return line.substr(0, line.find_first_of(" \r", 5));
  return line;
}

Lines codes(Lines lines) {
  for (auto& line : lines) line = code(line);
  return lines;
}

std::string repeated(std::string_view text, std::size_t times) {
  const std::size_t size = text.size() * times;
  std::string result(text);
  while (result.size() < size) result += result;
  result.resize(size);
  return result;
}

LineClient chatter(const Broker& broker) {
  LineClient client(broker.next().endpoint());
  client.sync();
  return client;
}

LineClient script(const Broker& broker) {
  LineClient client(broker.next().endpoint());
  client.send("MODE raw quiet\n");
  client.sync();
  return client;
}

LineClient subscriber(const Broker& broker, const std::string& pattern) {
  LineClient client(broker.next().endpoint(), 128 * 1024);
  client.send("MODE raw quiet\n");
  client.run("SUBSCRIBE " + pattern);
  return client;
}

void let_broker_read(const Broker& broker) {
  for (std::size_t i = 0; i < kMostThreads; ++i) script(broker);
}

std::uint64_t counter(LineClient& client, const std::string& name) {
  const auto prefix = "+INFO " + name + " ";
  for (const auto& line : client.run("STATS")) {
    if (line.starts_with(prefix)) return std::stoull(line.substr(prefix.size()));
  }
  throw std::runtime_error("STATS has no " + name);
}

void expect_conversations(const Broker& broker, std::initializer_list<Conversation> table) {
  play(broker, table, true);
}

void expect_closed(const Broker& broker, std::initializer_list<Conversation> table) {
  play(broker, table, false);
}

}  // namespace holler::test
