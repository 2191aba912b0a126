#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "holler/client.h"
#include "tests/client/proxy.h"
#include "tests/support/broker.h"
#include "tests/support/wait.h"

namespace holler::test {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

inline std::string url_of(std::uint16_t port) {
  return "holler://127.0.0.1:" + std::to_string(port);
}

// The error that `action` throws, or one with the code "none".
Error error_of(auto action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error;
  }
  return {"none", ""};
}
#define CODE_OF(expression) std::string(error_of([&] { static_cast<void>(expression); }).code())

// Collects text from any thread.
class TextLog {
 public:
  void add(std::string_view note) {
    const std::scoped_lock lock(mutex_);
    lines_.emplace_back(note);
  }
  Strings all() const {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }
  // All that there is, once there are `count` or the wait times out.
  Strings await(std::size_t count) const {
    EXPECT_TRUE(wait_until([&] { return all().size() >= count; }));
    return all();
  }

 private:
  mutable std::mutex mutex_;
  Strings lines_;
};

// Holds a callback until the test lets it go.
class Gate {
 public:
  void pass() {
    reached_ = true;
    EXPECT_TRUE(wait_until([&] { return open_.load(); }));
  }
  void await_arrival() const {
    EXPECT_TRUE(wait_until([&] { return reached_.load(); }));
  }
  void open() { open_ = true; }

 private:
  std::atomic<bool> reached_ = false;
  std::atomic<bool> open_ = false;
};

inline std::string next_payload(Inbox& inbox) {
  return std::string(inbox.next(kWaitTimeout).value().payload());
}

class ClientTest : public testing::Test {
 protected:
  explicit ClientTest(Strings flags = {}) : broker(std::move(flags)) {}

  // Options with long timeouts, which reconnect quickly and record events and errors.
  Options recording_options() {
    return {.connect_timeout = kWaitTimeout,
            .timeout = kWaitTimeout,
            .reconnect_delay = 2ms,
            .max_reconnect_delay = 10ms,
            .on_event = [this](const Event& event) { events.add(describe(event)); },
            .on_error = [this](const Error& error) { errors.add(error.what()); }};
  }
  Client connect(Options options = {.timeout = kWaitTimeout}) const {
    return Client::connect(url_of(broker.frame_port()), std::move(options));
  }

  Broker broker;
  TextLog events;
  TextLog errors;

 private:
  static std::string describe(const Event& event) {
    if (event.kind == Event::Kind::kReconnected) return "up";
    return (event.kind == Event::Kind::kClosed ? "closed" : "down") +
           (event.reason ? ' ' + std::string(event.reason->code()) : "");
  }
};

class ProxyTest : public ClientTest {
 protected:
  Client through_proxy(Options options) const {
    return Client::connect(url_of(proxy.port()), std::move(options));
  }
  void take_down(const Client& client) {
    proxy.set_down(true);
    proxy.cut();
    ASSERT_TRUE(wait_until([&] { return !client.is_connected(); }));
  }

  Proxy proxy{broker.frame_port()};
};

}  // namespace holler::test
