#include "broker/engine/buffered_store.h"

#include <algorithm>
#include <utility>

#include "broker/core/limits.h"
#include "broker/store/history_feed.h"

namespace holler::engine {

core::Error store_is_away() {
  return {core::ErrorCode::kStorage, "the shared store is away; nothing was changed, so try again"};
}

core::Refusal BufferedStore::open() {
  try {
    if (!is_open()) store_ = opener_();
    sharing_ = store_->sharing();
  } catch (const StoreError& error) {
    return core::Error{core::ErrorCode::kStorage, error.what()};
  }
  return failure_;
}

Store& BufferedStore::store() {
  if (!settlements_.empty()) store_->jobs().settle(settlements_, now_);
  if (!appends_.empty()) store_->jobs().append(appends_, now_);
  if (!notes_.empty()) {
    store_->history().feed()->append(kept_, notes_, now_);
  } else if (!kept_.empty()) {
    store_->history().append(kept_, now_);
  }
  if (!definitions_.empty()) store_->jobs().define(definitions_);
  clear();
  return *store_;
}

void BufferedStore::clear() {
  settlements_.clear();
  appends_.clear();
  kept_.clear();
  notes_.clear();
  definitions_.clear();
  if (!appended_to_.empty()) appended_to_.clear();
  gathered_bytes_ = 0;
}

std::size_t BufferedStore::net_need(std::size_t bytes, std::size_t freed) {
  constexpr std::size_t kMostOverdraft = 256 * core::kKiB;
  const std::size_t growth = bytes - std::min(bytes, freed);
  if (freed == 0 || overdraft_ + growth > kMostOverdraft) return growth;
  overdraft_ += growth;
  return 0;
}

bool BufferedStore::holds_at_least(QueueId queue, std::uint64_t count) {
  take_turn();
  // Gathered settlements can only lower the size, so they matter only if it seems too high.
  return at_most_in(queue).count >= count && jobs().size(queue) >= count;
}

Amount BufferedStore::at_most_in(QueueId queue) {
  const auto found = appended_to_.find(queue);
  const Amount appended = found == appended_to_.end() ? Amount() : found->second;
  return {store_->jobs().size(queue) + appended.count,
          store_->jobs().weight(queue) + appended.bytes};
}

void BufferedStore::define(Definition definition) {
  if (!is_usable() || is_following_) return;
  if (definition.value.empty()) note_removal();
  definitions_.push_back(std::move(definition));
}

void BufferedStore::drop_queue(QueueId queue) {
  if (!is_following_) jobs().drop_queue(queue);
  note_removal();
  changed_.erase(queue);
  last_known_.erase(queue);
}

std::optional<BufferedStore::Census> BufferedStore::census(QueueId queue) {
  if (is_usable()) {
    const Census census{jobs().counts(queue, now_), jobs().oldest(queue)};
    // The counts may yet be undone, so they are left to the commit.
    if (const auto known = last_known_.find(queue); known != last_known_.end()) {
      known->second.oldest = census.oldest;
    }
    return census;
  }
  const auto known = last_known_.find(queue);
  if (known == last_known_.end()) return std::nullopt;
  Census census = known->second;
  census.counts.waiting += std::exchange(census.counts.held, 0);  // A failure ends the holds.
  return census;
}

// In a shared store it would cost a query, and other brokers change the counts too.
void BufferedStore::note_change(QueueId queue) {
  if (sharing_ == nullptr) changed_.insert(queue);
}

void BufferedStore::append(const NewJob& job) {
  appends_.push_back(job);
  Amount& appended = appended_to_[job.queue];
  ++appended.count;
  appended.bytes += job.content->payload.size();
  gathered_bytes_ += job.content->size() + job.key.size() + kRowBytes;
}

std::uint64_t BufferedStore::keep(const OwnedMessage& content) {
  kept_.push_back(&content);
  gathered_bytes_ += content.size() + kRowBytes;
  return store_->history().newest() + kept_.size();
}

void BufferedStore::keep_in_feed(const OwnedMessage& content, std::string note) {
  kept_.push_back(&content);
  notes_.push_back(std::move(note));
  gathered_bytes_ += content.size() + kRowBytes;
  ++fed_count_;
}

bool BufferedStore::commit() {
  if (!is_usable()) return false;
  std::vector<std::pair<QueueId, Counts>> counted;
  counted.reserve(changed_.size());
  for (const QueueId queue : changed_) counted.emplace_back(queue, jobs().counts(queue, now_));
  const bool has_written = store().commit();
  has_removed_ = false;
  for (const auto& [queue, counts] : counted) {
    Census& known = last_known_[queue];
    known = {counts,
             counts == Counts() ? std::nullopt : std::optional(known.oldest.value_or(now_))};
    changed_.erase(queue);
  }
  return has_written;
}

void BufferedStore::roll_back() {
  clear();
  changed_.clear();
  if (!is_usable()) return;
  store_->rollback();
  has_removed_ = false;
}

}  // namespace holler::engine
