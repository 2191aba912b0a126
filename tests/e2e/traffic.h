#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <stop_token>
#include <string>

#include "tests/e2e/conversation.h"

namespace holler::test {

// The payload size of a bulk message: one of the numbered messages that flow tests send.
inline constexpr std::size_t kBulkMessageSize = 16 * kKiB;

// The end of a PUBLISH or MESSAGE line for the bulk message `number`.
std::string bulk_message(const std::string& topic, std::size_t number);

// Publishes bulk messages from a thread, as fast as the broker reads them.
class Flood {
 public:
  Flood(const Broker& broker, const std::string& topic);
  Flood(const Flood&) = delete;
  Flood& operator=(const Flood&) = delete;
  Flood(Flood&&) = delete;
  Flood& operator=(Flood&&) = delete;
  ~Flood();

  // Publishes `end`, and returns how many bulk messages the broker accepted before it.
  std::size_t finish();

 private:
  LineClient client_;
  std::stop_source stop_;
  std::future<std::size_t> sent_;
};

// Makes a reader slow by keeping it to a steady rate.
class Pace {
 public:
  explicit Pace(std::size_t bytes_per_second) : bytes_per_second_(bytes_per_second) {}
  void take(std::size_t bytes);

 private:
  std::size_t bytes_per_second_;
  std::chrono::steady_clock::time_point due_ = std::chrono::steady_clock::now();
};

struct Received {
  std::size_t messages = 0;  // Intact and in order, from the first.
  std::string then;          // The line after those, as a code().
};

// Reads bulk messages on a thread: at 4 MiB/s while `slow` holds, and otherwise at full speed.
std::future<Received> read_bulk_messages(LineClient& client, const std::string& topic,
                                         std::function<bool()> slow = {});

// Expects that a reader got all `count` bulk messages of a Flood, and its end.
void expect_complete(const Received& received, const std::string& topic, std::size_t count);

// Whether one line of the broker's log says that the client `name` was cut off for being slow.
bool logged_as_slow(const Broker& broker, const std::string& name);

}  // namespace holler::test
