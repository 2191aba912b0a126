#include "tests/e2e/traffic.h"

#include <gtest/gtest.h>

#include <sstream>
#include <thread>
#include <utility>

namespace holler::test {

std::string bulk_message(const std::string& topic, std::size_t number) {
  auto payload = std::to_string(number);
  payload.resize(kBulkMessageSize, static_cast<char>('a' + (number % 26)));
  return topic + " " + payload;
}

Flood::Flood(const Broker& broker, const std::string& topic)
    : client_(script(broker)), sent_(std::async(std::launch::async, [this, topic] {
        std::size_t count = 0;
        while (!stop_.stop_requested()) {
          client_.send("PUBLISH " + bulk_message(topic, count++) + "\n");
        }
        client_.send("PUBLISH " + topic + " end\n");
        EXPECT_EQ(client_.sync(), Lines{});
        return count;
      })) {}

Flood::~Flood() { client_.interrupt(); }

std::size_t Flood::finish() {
  stop_.request_stop();
  return sent_.get();
}

void Pace::take(std::size_t bytes) {
  due_ += std::chrono::microseconds(bytes * 1'000'000 / bytes_per_second_);
  std::this_thread::sleep_until(due_);
}

std::future<Received> read_bulk_messages(LineClient& client, const std::string& topic,
                                         std::function<bool()> slow) {
  return std::async(std::launch::async, [&client, topic, slow = std::move(slow)] {
    Pace pace(4 * kMiB);
    for (std::size_t count = 0;; ++count) {
      const auto line = client.read_line();
      if (line != "MESSAGE " + bulk_message(topic, count)) {
        return Received{.messages = count, .then = code(line).substr(0, 80)};
      }
      if (slow && slow()) pace.take(kBulkMessageSize);
    }
  });
}

void expect_complete(const Received& received, const std::string& topic, std::size_t count) {
  EXPECT_EQ(received.messages, count);
  EXPECT_EQ(received.then, "MESSAGE " + topic + " end");
}

bool logged_as_slow(const Broker& broker, const std::string& name) {
  std::istringstream log(broker.log());
  for (std::string line; std::getline(log, line);) {
    if (line.find(name) != std::string::npos && line.find("slow-consumer") != std::string::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace holler::test
