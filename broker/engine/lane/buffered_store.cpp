#include "broker/engine/lane/buffered_store.h"

#include <algorithm>
#include <utility>

#include "broker/store/history_feed.h"

namespace holler::engine {

using store::Store;

Error store_unavailable() {
  return {ErrorCode::kStorage, "the shared store is away; nothing was changed, so try again"};
}

Refusal BufferedStore::open() {
  if (is_open()) return failure_;
  try {
    store_ = unlocked(opener_);
  } catch (const StoreError& error) {
    return Error{ErrorCode::kStorage, error.what()};
  }
  shared_ = store_->sharing();
  return std::nullopt;
}

void BufferedStore::set_failure(Refusal failure) {
  failure_ = std::move(failure);
  if (is_shared()) last_counts_.reset();  // Other brokers may go on changing them.
  if (!last_counts_) return;
  for (auto& [queue, known] : *last_counts_) {
    known.counts.waiting += std::exchange(known.counts.held, 0);  // A failure ends all holds.
  }
}

void BufferedStore::lock_out_others() {
  if (is_shared()) unlocked([this] { shared_->lock_exclusive(); });
}

std::size_t BufferedStore::room_for(std::size_t size, std::size_t copies) {
  if (copies < 2 || size < store::kSharedPayloadBytes) return copies * (size + kRowBytes);
  return size + copies * store::kSharedJobBytes;
}

bool BufferedStore::has_room(std::size_t bytes) {
  bytes += buffered_bytes_ + reserved_bytes_ + offered_bytes_;
  if (!quick([&] { return store_->has_room(bytes); })) return false;
  overdraft_ = 0;
  return true;
}

std::size_t BufferedStore::net_need(std::size_t bytes, std::size_t freed) {
  constexpr std::size_t kMaxOverdraft = 256 * core::kKiB;
  const std::size_t growth = bytes - std::min(bytes, freed);
  if (freed == 0 || overdraft_ + growth > kMaxOverdraft) return growth;
  overdraft_ += growth;
  return 0;
}

void BufferedStore::append(const store::NewJob& job) {
  const std::size_t size = job.message->size();
  const bool is_copy = !appends_.empty() && appends_.back().message == job.message;
  buffered_bytes_ +=
      job.key.size() + (is_copy ? room_for(size, 3) - room_for(size, 2) : room_for(size, 1));
  appends_.push_back(job);
  Amount& appended = appended_to_[job.queue];
  if (appended.count++ == 0) note_change(job.queue);
  appended.bytes += job.message->payload.size();
}

void BufferedStore::settle(Settlement settlement) {
  if (!settlement.error.empty()) {
    if (errors_.empty() || errors_.back() != settlement.error)
      errors_.emplace_back(settlement.error);
    settlement.error = errors_.back();
  }
  if (settlements_.empty() || settlements_.back().queue != settlement.queue) {
    note_change(settlement.queue);
  }
  if (settlement.to != 0) note_change(settlement.to);
  settlements_.push_back(settlement);
}

std::uint64_t BufferedStore::keep(const OwnedMessage& message) {
  kept_.push_back(&message);
  buffered_bytes_ += room_for(message.size(), 1);
  return store_->history().newest() + kept_.size();
}

void BufferedStore::keep_in_feed(const OwnedMessage& message, std::string note) {
  kept_.push_back(&message);
  notes_.push_back(std::move(note));
  buffered_bytes_ += room_for(message.size(), 1);
  ++feed_append_count_;
}

// An append locks other brokers out until the commit, so this transaction's seqs are consecutive.
std::uint64_t BufferedStore::last_seq_in_feed() {
  if (!feed_seq_offset_) {
    feed_seq_offset_ =
        call([](Store& store) { return store.history().newest(); }) - feed_append_count_;
  }
  return *feed_seq_offset_ + feed_append_count_;
}

void BufferedStore::flush() {
  if (settlements_.empty() && appends_.empty() && kept_.empty() && definitions_.empty()) return;
  // The memory lane may add more of these while the lock is released.
  const std::vector<Definition> definitions = std::exchange(definitions_, {});
  unlocked([&] {
    if (!settlements_.empty()) store_->jobs().settle(settlements_, now_);
    if (!appends_.empty()) store_->jobs().append(appends_, now_);
    if (!notes_.empty()) {
      store_->history().feed()->append(kept_, notes_, now_);
    } else if (!kept_.empty()) {
      store_->history().append(kept_, now_);
    }
    if (!definitions.empty()) store_->jobs().define(definitions);
  });
  clear_buffer();
}

void BufferedStore::flush_if_large() {
  constexpr std::size_t kMaxBufferedJobs = 32'768;
  if (appends_.size() >= kMaxBufferedJobs) flush();
}

void BufferedStore::clear_buffer() {
  settlements_.clear();
  errors_.clear();
  appends_.clear();
  kept_.clear();
  notes_.clear();
  if (!appended_to_.empty()) appended_to_.clear();
  buffered_bytes_ = 0;
}

store::JobStore::Claim BufferedStore::claim(QueueId queue, Amount most) {
  note_change(queue);
  return call([&](Store& store) { return store.jobs().claim(queue, most, now_); });
}

std::vector<Job> BufferedStore::peek(QueueId queue, Amount most) {
  return call([&](Store& store) { return store.jobs().peek(queue, most, now_); });
}

std::optional<Job> BufferedStore::read(QueueId queue, JobId job) {
  std::vector<Job> jobs = unlocked([&] { return store_->jobs().read(queue, {&job, 1}); });
  return jobs.empty() ? std::nullopt : std::optional(std::move(jobs.front()));
}

Counts BufferedStore::counts(QueueId queue) {
  return call([&](Store& store) { return store.jobs().counts(queue, now_); });
}

Amount BufferedStore::size(QueueId queue) {
  flush();
  return size_at_most(queue);
}

Amount BufferedStore::size_at_most(QueueId queue) {
  const auto found = appended_to_.find(queue);
  const Amount appended = found == appended_to_.end() ? Amount() : found->second;
  return quick([&] {
    return Amount{store_->jobs().size(queue) + appended.count,
                  store_->jobs().payload_bytes(queue) + appended.bytes};
  });
}

// In a shared store, counting would cost a query, and other brokers change the counts too.
void BufferedStore::note_change(QueueId queue) {
  if (is_durable_ && !is_shared()) changed_.insert(queue);
}

BufferedStore::AllCounts BufferedStore::all_counts() {
  AllCounts all;
  for (const auto& each : call([&](Store& store) { return store.jobs().counts_of_all(now_); })) {
    all[each.queue] = {each.counts, each.oldest};
  }
  if (is_durable_) listed_counts_ = all;
  return all;
}

bool BufferedStore::remembers(std::string_view id) {
  return quick([&] { return store_->jobs().remembers(id, now_); });
}

bool BufferedStore::has_room_for_id() { return ids_may_grow_ && store_->has_room_for_id(); }

void BufferedStore::remember(std::string_view id, Time until) {
  quick([&] { store_->jobs().remember(id, until); });
}

void BufferedStore::change_catalog(Change change, const std::function<void(Store&)>& write) {
  if (!records_catalog()) return;
  changes_.add(change == Change::kRemoval);
  call(write);
}

void BufferedStore::define(Definition definition) {
  if (!records_catalog()) return;
  changes_.add(/*is_removal=*/definition.value.empty());
  definitions_.push_back(std::move(definition));
}

bool BufferedStore::commit() {
  feed_seq_offset_.reset();
  if (!is_usable()) return false;
  std::vector<std::pair<QueueId, Counts>> counted;
  const bool has_written = call([&](Store& store) {
    for (const QueueId queue : changed_) {
      counted.emplace_back(queue, store.jobs().counts(queue, now_));
    }
    return store.commit();
  });
  changed_.clear();
  if (definitions_.empty()) changes_.clear();

  if (listed_counts_) last_counts_ = std::exchange(listed_counts_, {});
  if (!last_counts_) return has_written;
  for (const auto& [queue, counts] : counted) {
    if (counts == Counts()) {
      last_counts_->erase(queue);
    } else {
      QueueCounts& known = (*last_counts_)[queue];
      known = {counts, known.oldest.value_or(now_)};
    }
  }
  return has_written;
}

void BufferedStore::roll_back() {
  clear_buffer();
  feed_seq_offset_.reset();
  changed_.clear();
  listed_counts_.reset();
  if (is_usable()) unlocked([this] { store_->rollback(); });
  definitions_.clear();
}

void BufferedStore::forget_catalog_changes() {
  definitions_.clear();
  changes_.clear();
}

}  // namespace holler::engine
