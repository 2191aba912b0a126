#include "tests/bench/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string_view>
#include <utility>

namespace holler::bench {
namespace {

constexpr std::size_t kGroups = 100;
constexpr std::size_t kTopicsInGroup = 100;

// Every protocol gets the same number of messages, so allow for the longest way to publish one.
std::size_t window_for(const Shape& shape) {
  constexpr std::size_t kFraming = 48;
  return shape.in_flight / shape.publishers / (shape.payload + kFraming);
}

// The message's identity, filled up with letters and digits that depend on it.
std::string payload_for(std::size_t publisher, std::size_t index, std::size_t size) {
  constexpr std::string_view kAlphabet =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::string payload = fmt::format("{:02}-{:07}-", publisher, index);
  std::minstd_rand random((index * 100) + publisher + 1);
  while (payload.size() < size) payload += kAlphabet[random() % kAlphabet.size()];
  return payload;
}

std::vector<Delivery> every_message(std::size_t count) {
  std::vector<Delivery> due(count);
  for (std::size_t index = 0; index < count; ++index) due[index].message = index;
  return due;
}

Workload scattered(bool wildcards) {
  const auto topic_name = [](std::size_t topic) {
    return fmt::format("bench.{:02}.{:02}", topic / kTopicsInGroup, topic % kTopicsInGroup);
  };
  const Shape shape;
  Workload workload{.feeds = {Feed{}}, .window = window_for(shape)};
  for (std::size_t group = 0; group < kGroups; ++group) {
    Audience& audience = workload.audiences.emplace_back();
    audience.due.resize(1);
    if (wildcards) {
      audience.patterns.push_back(fmt::format("bench.{:02}.*", group));
      continue;
    }
    for (std::size_t member = 0; member < kTopicsInGroup; ++member) {
      audience.patterns.push_back(topic_name((group * kTopicsInGroup) + member));
    }
  }

  std::vector<std::size_t> order(kGroups * kTopicsInGroup);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand(order.size()));
  Feed& feed = workload.feeds.front();
  for (const std::size_t topic : order) {
    workload.audiences[topic / kTopicsInGroup].due.front().push_back(
        {.message = feed.size(), .pattern = wildcards ? 0 : topic % kTopicsInGroup});
    feed.push_back({topic_name(topic), payload_for(0, feed.size(), shape.payload)});
  }
  return workload;
}

}  // namespace

Workload one_topic(const Shape& shape) {
  const std::string topic = "bench";
  Workload workload{.fan_out = shape.subscribers, .window = window_for(shape)};
  Audience audience{.subscribers = shape.subscribers, .patterns = {topic}};
  for (std::size_t publisher = 0; publisher < shape.publishers; ++publisher) {
    Feed& feed = workload.feeds.emplace_back();
    for (std::size_t index = 0; index <= workload.window; ++index) {
      feed.push_back({topic, payload_for(publisher, index, shape.payload)});
    }
    audience.due.push_back(every_message(feed.size()));
  }
  workload.audiences.push_back(std::move(audience));
  return workload;
}

Workload scattered_topics() { return scattered(false); }

Workload scattered_wildcards() { return scattered(true); }

Workload fresh_topics(std::size_t count) {
  const Shape shape{.payload = 16};
  Workload workload{.feeds = {Feed{}}, .window = window_for(shape)};
  workload.audiences.push_back({.patterns = {"once.*"}, .due = {every_message(count)}});
  for (std::size_t index = 0; index < count; ++index) {
    workload.feeds.front().push_back(
        {fmt::format("once.{}", index), payload_for(0, index, shape.payload)});
  }
  return workload;
}

}  // namespace holler::bench
