#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace holler::bench {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kUsualInFlight = 512 * kKiB;

// Topics and patterns are written as Holler writes them; a dialect translates.
struct Message {
  std::string topic;
  std::string payload;
};

// What one publisher sends, over and over. No two payloads are alike, and a feed is longer than
// its publisher's window, so no message can pass for another that is in flight with it.
using Feed = std::vector<Message>;

struct Delivery {
  std::size_t message;  // index in the feed
  std::size_t pattern;  // index of the subscription that matches it
};

// Subscribers that hold the same subscriptions, and so are due the same deliveries.
struct Audience {
  std::size_t subscribers = 1;
  std::vector<std::string> patterns;
  std::vector<std::vector<Delivery>> due;  // for each publisher, from one round of its feed
};

// The work of a run, the same for every broker.
struct Workload {
  std::vector<Feed> feeds;  // one for each publisher
  std::vector<Audience> audiences;
  std::size_t fan_out = 1;  // deliveries of each message
  std::size_t window = 1;   // messages that each publisher may have in flight
};

struct Shape {
  std::size_t publishers = 1;
  std::size_t subscribers = 1;
  std::size_t payload = 128;
  std::size_t in_flight = kUsualInFlight;  // bytes, of all publishers together
};

// Every subscriber gets every publisher's messages.
Workload one_topic(const Shape& shape);

// 10,000 topics in shuffled order, and 100 subscribers that each subscribe to 100 of them by name.
Workload scattered_topics();

// The same traffic, but each subscriber covers its 100 topics with one wildcard.
Workload scattered_wildcards();

// One message to each of `count` topics, all for one wildcard subscriber.
Workload fresh_topics(std::size_t count);

}  // namespace holler::bench
