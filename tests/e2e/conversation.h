#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "tests/support/broker.h"
#include "tests/support/line_client.h"

namespace holler::test {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
// Threads get new connections in turn, so this many in a row are on every thread.
inline constexpr std::size_t kMostThreads = 4;

// A line without the prose that follows +OK or an error code, which is no part of the protocol.
std::string code(const std::string& line);
Lines codes(Lines lines);

std::string repeated(std::string_view text, std::size_t times);

// A client that the broker has accepted, in the room.
LineClient chatter(const Broker& broker);
// A client in raw and quiet mode, and so outside the room.
LineClient script(const Broker& broker);
// A script() subscribed to `pattern`. Its kernel buffer is small, so it soon has a backlog.
LineClient subscriber(const Broker& broker, const std::string& pattern);

// Has an exchange with each thread, so that what was sent before is read apart from what follows.
void let_broker_read(const Broker& broker);

// One figure of STATS.
std::uint64_t counter(LineClient& client, const std::string& name);

// All that one connection sends, and what must come of it.
struct Conversation {
  std::string sent;
  Lines replies;  // To the sender, as codes().
  Lines heard;    // By a listener that is in the room and subscribed to `#`.
};

// Has each conversation on a connection of its own, which half-closes when all is sent.
void expect_conversations(const Broker& broker, std::initializer_list<Conversation> table);
// The same, but the broker must close each connection by itself.
void expect_closed(const Broker& broker, std::initializer_list<Conversation> table);

}  // namespace holler::test
