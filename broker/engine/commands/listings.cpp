#include "broker/engine/commands/listings.h"

#include <algorithm>

#include "broker/engine/catalog/access.h"

namespace holler::engine {
namespace {

constexpr Duration kWaitForFreshCounts{250};

void set_counts(QueueSummary& summary, const Queue& queue, const BufferedStore::AllCounts* all,
                Time now) {
  summary.has_counts = all != nullptr;
  const auto found =
      all != nullptr ? all->find(queue.id) : BufferedStore::AllCounts::const_iterator();
  if (all == nullptr || found == all->end()) return;
  summary.counts = found->second.counts;
  // The store holds stuck dead letters, but no consumer does.
  const std::uint64_t stuck = std::min<std::uint64_t>(queue.stuck.count, summary.counts.held);
  summary.counts.held -= stuck;
  summary.counts.delayed += stuck;
  // The clock may have been set back.
  summary.oldest_age = std::max(now - found->second.oldest.value_or(now), Duration(0));
}

}  // namespace

std::shared_ptr<Results> Listings::list(const Submission& from, Lane& current) {
  using AllCounts = BufferedStore::AllCounts;
  const bool is_fresh = current.is_durable && durable_lane_.store.is_usable();
  const AllCounts fresh = is_fresh ? durable_lane_.store.all_counts() : AllCounts();
  const AllCounts* durable = is_fresh ? &fresh : durable_lane_.store.last_counts();
  const AllCounts in_memory = memory_.store.is_open() ? memory_.store.all_counts() : AllCounts();

  auto results = std::make_shared<Results>(Results{.rules = catalog_.rules().all()});
  for (const Queue* queue : catalog_.all()) {
    if (is_locked_to(from, *queue)) continue;
    results->queues.push_back(
        {queue->name, {queue->settings, &queue->spec()}, queue->patterns, queue->consumers.size()});
    set_counts(results->queues.back(), *queue, queue->is_durable() ? durable : &in_memory,
               current.now);
    // These join the queue with the commit that releases this answer.
    if (current.is_durable) results->queues.back().counts.waiting += queue->reserved.count;
  }
  const std::size_t bytes = results->queues.size() * core::kKiB;
  current.work.bytes_read += bytes;
  current.output.take(bytes);
  return results;
}

void Listings::watch(const Submission& from) {
  watched_[{from.client, from.command_id}] = {from};
  wants_durable_group_ = true;
}

void Listings::answer_in_durable_group() {
  wants_durable_group_ = false;
  // A copy, because the memory lane may answer some while the store is read.
  for (const auto& [key, watched] : std::map(watched_)) {
    if (!watched_.contains(key) || !has_output_budget(durable_lane_)) continue;
    durable_lane_.events.push_back(
        {key.first,
         Answer{.command_id = key.second, .results = list(watched.from, durable_lane_)}});
    answered_in_durable_group_.push_back(key);
  }
}

bool Listings::has_output_budget(Lane& lane) {
  return lane.output.ask(OutputBudget::Use::kAnswers) || lane.output.has_reserve();
}

void Listings::answer_overdue() {
  for (auto next = watched_.begin(); next != watched_.end();) {
    auto& [from, deadline] = next->second;
    if (!deadline) deadline = memory_.now + kWaitForFreshCounts;
    if (*deadline <= memory_.now && !has_output_budget(memory_)) deadline.reset();
    if (!deadline || *deadline > memory_.now) {
      ++next;
      continue;
    }
    memory_.events.push_back(
        {from.client, Answer{.command_id = from.command_id, .results = list(from, memory_)}});
    next = watched_.erase(next);
  }
}

Time Listings::next_run() const {
  Time next = Time::max();
  for (const auto& [key, watched] : watched_)
    next = std::min(next, watched.deadline.value_or(memory_.now));
  return next;
}

void Listings::end_durable_group() {
  for (const Key& key : std::exchange(answered_in_durable_group_, {})) watched_.erase(key);
}

}  // namespace holler::engine
