#include "broker/engine/schedule/merged_batches.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <tuple>

namespace holler::engine {
namespace {

constexpr std::size_t kMaxMergedEntries = 4096;

bool has_not_begun(const Task& task) {
  return task.submission.command_id != 0 && task.progress.count == 0 && !task.answer &&
         !task.peer_work && !task.until && !task.must_not_wait;
}

bool are_alike(const Publish& a, const Publish& b) {
  return !a.is_transaction && !b.is_transaction &&
         std::tie(a.scope, a.waits_for_room, a.stops_at_error, a.user) ==
             std::tie(b.scope, b.waits_for_room, b.stops_at_error, b.user);
}

bool are_alike(const Settle& a, const Settle& b) {
  return std::tie(a.action, a.delay, a.is_unconfirmed, a.error) ==
         std::tie(b.action, b.delay, b.is_unconfirmed, b.error);
}

auto& entries_of(Publish& batch) { return batch.entries; }
auto& entries_of(Settle& batch) { return batch.deliveries; }

// Parts that are done must be answered while a later one waits for room. Returns the old setting.
bool turn_on_partial_answers(Publish& batch) {
  return std::exchange(batch.wants_partial_answers, true);
}
bool turn_on_partial_answers(Settle& /*batch*/) { return false; }

}  // namespace

bool MergedBatches::merge(Task& last, Task& next) {
  Submission& first = last.submission;
  Submission& second = next.submission;
  if (!has_not_begun(last) || !has_not_begun(next) || first.user != second.user ||
      first.ns != second.ns || merged_.contains({second.client, second.command_id})) {
    return false;
  }
  const auto merge_as = [&]<class Batch>(Batch* into) {
    auto* from = std::get_if<Batch>(&second.command);
    if (into == nullptr || from == nullptr || !are_alike(*into, *from)) return false;
    auto& entries = entries_of(*into);
    const std::size_t size = entries.size();
    if (size + entries_of(*from).size() > kMaxMergedEntries) return false;
    std::deque<Part>& parts = merged_[{first.client, first.command_id}];
    if (parts.empty()) {
      parts.push_back({first.command_id, 0, size, turn_on_partial_answers(*into)});
    }
    std::ranges::move(entries_of(*from), std::back_inserter(entries));
    parts.push_back({second.command_id, size, entries.size(), turn_on_partial_answers(*from)});
    last.has_new_rights |= next.has_new_rights;
    return true;
  };
  return merge_as(std::get_if<Publish>(&first.command)) ||
         merge_as(std::get_if<Settle>(&first.command));
}

void MergedBatches::split_answers(Events& events) {
  if (merged_.empty()) return;
  for (Event& event : std::exchange(events, {})) {
    const auto* answer = std::get_if<Answer>(&event.body);
    const auto parts =
        answer != nullptr ? merged_.find({event.client, answer->command_id}) : merged_.end();
    if (parts == merged_.end()) {
      events.push_back(std::move(event));
      continue;
    }
    split(event, parts->second, events);
    if (answer->partial_entries == 0) merged_.erase(parts);
  }
}

void MergedBatches::split(const Event& event, std::deque<Part>& parts, Events& out) {
  const auto& whole = std::get<Answer>(event.body);
  const std::size_t answered = whole.partial_entries != 0 ? whole.partial_entries : SIZE_MAX;
  for (; !parts.empty() && parts.front().end <= answered; parts.pop_front()) {
    out.push_back({event.client, answer_for(parts.front(), whole)});
  }
  if (parts.empty() || !parts.front().wants_partial_answers || parts.front().begin >= answered)
    return;
  Answer partial = answer_for(parts.front(), whole);
  partial.partial_entries = answered - parts.front().begin;
  out.push_back({event.client, std::move(partial)});
}

Answer MergedBatches::answer_for(const Part& part, const Answer& whole) {
  const std::size_t end = std::clamp<std::size_t>(whole.count, part.begin, part.end);
  Answer answer{part.command_id, end < part.end ? whole.refusal : Refusal(), end - part.begin};
  if (!whole.results) return answer;
  const auto slice = [&]<class Entry>(const std::vector<Entry>& all) {
    std::vector<Entry> own;
    for (auto next = std::ranges::lower_bound(all, part.begin, {}, &Entry::index);
         next != all.end() && next->index < end; ++next) {
      own.emplace_back(*next).index -= part.begin;
    }
    return own;
  };
  Results results{.failures = slice(whole.results->failures),
                  .outcomes = slice(whole.results->outcomes)};
  if (!results.failures.empty() || !results.outcomes.empty()) {
    answer.results = std::make_shared<Results>(std::move(results));
  }
  return answer;
}

}  // namespace holler::engine
