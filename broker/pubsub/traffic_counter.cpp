#include "broker/pubsub/traffic_counter.h"

#include <algorithm>
#include <map>
#include <utility>

#include "broker/core/topic/topic.h"

namespace holler::pubsub {
namespace {

constexpr std::size_t kSamplesPerStride = 1024;

std::string key_prefix(core::NamespaceIndex ns) {
  return {static_cast<char>(ns / 256), static_cast<char>(ns % 256)};
}

}  // namespace

void TrafficCounter::sample(core::NamespaceIndex ns, std::string_view topic, std::size_t messages,
                            std::size_t bytes) {
  const Totals added{messages * stride_, bytes * stride_};
  if (++samples_at_stride_ == kSamplesPerStride) {
    samples_at_stride_ = 0;
    stride_ *= 2;
  }
  // At random, so that it cannot fall in step with a publisher that goes round its topics.
  batches_to_sample_ = std::uniform_int_distribution<std::uint64_t>(1, 2 * stride_ - 1)(random_);
  on_busy_();

  auto found = topics_.find(key_.assign(key_prefix(ns)).append(topic));
  if (found == topics_.end()) {
    if (core::is_internal(topic) || core::check_topic(topic)) return;
    if (topics_.size() == kMaxTopics) forget_quieter_half();
    found = topics_.try_emplace(key_).first;
  }
  Entry& entry = found->second;
  for (Totals* totals : {&entry.total, &entry.periods[seconds_ / kSecondsPerPeriod % kPeriods]}) {
    totals->messages += added.messages;
    totals->bytes += added.bytes;
  }
}

void TrafficCounter::forget_quieter_half() {
  std::vector<decltype(topics_)::iterator> all;
  for (auto each = topics_.begin(); each != topics_.end(); ++each) all.push_back(each);
  const auto middle = all.begin() + std::ssize(all) / 2;
  std::ranges::nth_element(all, middle, {},
                           [](const auto& each) { return each->second.total.messages; });
  std::for_each(all.begin(), middle, [this](const auto& each) { topics_.erase(each); });
}

bool TrafficCounter::tick() {
  batches_to_sample_ = stride_ = 1;
  samples_at_stride_ = 0;
  if (++seconds_ % kSecondsPerPeriod == 0) {
    for (auto& [topic, entry] : topics_) {
      const Totals oldest =
          std::exchange(entry.periods[seconds_ / kSecondsPerPeriod % kPeriods], {});
      entry.total.messages -= oldest.messages;
      entry.total.bytes -= oldest.bytes;
    }
    std::erase_if(topics_, [](const auto& each) { return each.second.total.messages == 0; });
  }
  return !topics_.empty();
}

std::vector<session::TopicTraffic> TrafficCounter::list(core::NamespaceIndex ns) const {
  const std::string prefix = key_prefix(ns);
  std::vector<session::TopicTraffic> rows;
  for (const auto& [key, entry] : topics_) {
    if (!key.starts_with(prefix)) continue;
    rows.push_back({key.substr(prefix.size()), entry.total.messages, entry.total.bytes});
  }
  return rows;
}

std::vector<session::TopicTraffic> busiest_of(const std::vector<session::TopicTraffic>& rows) {
  std::map<std::string_view, session::TopicTraffic> sums;
  for (const auto& [topic, messages, bytes] : rows) {
    session::TopicTraffic& sum =
        sums.try_emplace(topic, session::TopicTraffic{topic}).first->second;
    sum.messages += messages;
    sum.bytes += bytes;
  }
  std::vector<session::TopicTraffic> busiest;
  busiest.reserve(sums.size());
  for (auto& [topic, sum] : sums) busiest.push_back(std::move(sum));
  std::ranges::stable_sort(busiest, std::greater(), &session::TopicTraffic::messages);
  busiest.resize(std::min(busiest.size(), TrafficCounter::kMaxListed));
  return busiest;
}

}  // namespace holler::pubsub
