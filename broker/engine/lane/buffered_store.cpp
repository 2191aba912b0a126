#include "broker/engine/lane/buffered_store.h"

#include <algorithm>
#include <span>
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
  bytes += buffered_bytes_ + reserved_.total() + offered_.total();
  if (!quick([&] { return store_->has_room(bytes); })) return false;
  least_size_while_full_ = SIZE_MAX;
  return true;
}

std::size_t BufferedStore::bytes_in(NamespaceIndex ns) {
  auto known = sizes_.find(ns);
  if (known == sizes_.end()) {
    const auto id = is_usable() ? namespace_ids_.find(ns) : std::nullopt;
    if (!id) return 0;
    if (!is_shared()) flush();  // A local store then counts what this group has settled.
    known = sizes_.emplace(ns, unlocked([&] { return store_->bytes_in(*id); })).first;
  }
  return known->second + reserved_.of(ns) + offered_.of(ns);
}

void BufferedStore::count(NamespaceIndex ns, std::size_t bytes) {
  if (total_size_) *total_size_ += bytes;
  if (sizes_.empty()) return;
  if (const auto known = sizes_.find(ns); known != sizes_.end()) known->second += bytes;
}

bool BufferedStore::is_at_count(NamespaceIndex ns, std::string_view topic) {
  const auto id = namespace_ids_.find(ns);
  return id && unlocked([&] { return store_->history().is_at_count(topic, *id); });
}

// It is measured, because removing one copy of a shared message frees less than it seems to.
std::size_t BufferedStore::growth_while_full() {
  if (!total_size_) {
    if (!is_shared()) flush();
    total_size_ = unlocked([this] { return store_->bytes_used(); });
  }
  const std::size_t size = *total_size_ + reserved_.total() + offered_.total();
  least_size_while_full_ = std::min(least_size_while_full_, size);
  return size - least_size_while_full_;
}

std::size_t BufferedStore::full_level(const core::Namespace& ns, std::size_t cap,
                                      std::size_t used) {
  const FullLevel now{used, ns.size_cap_changes};
  FullLevel& level = full_levels_.try_emplace(ns.index, now).first->second;
  if (level.size_cap_changes != now.size_cap_changes) level = now;
  level.bytes = std::max(cap, std::min(level.bytes, used));
  return level.bytes;
}

void BufferedStore::append(NamespaceIndex ns, const store::NewJob& job) {
  const std::size_t size = job.message->size();
  const bool is_copy = !appends_.empty() && appends_.back().message == job.message;
  const std::size_t bytes =
      job.key.size() + (is_copy ? room_for(size, 3) - room_for(size, 2) : room_for(size, 1));
  buffered_bytes_ += bytes;
  count(ns, bytes);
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

void BufferedStore::add_kept(NamespaceIndex ns, const OwnedMessage& message) {
  kept_.push_back(&message);
  if (kept_runs_.empty() || kept_runs_.back().ns != ns) kept_runs_.push_back({ns});
  ++kept_runs_.back().count;
  const std::size_t bytes = room_for(message.size(), 1);
  buffered_bytes_ += bytes;
  count(ns, bytes);
}

std::uint64_t BufferedStore::keep(NamespaceIndex ns, const OwnedMessage& message) {
  add_kept(ns, message);
  return store_->history().newest() + kept_.size();
}

void BufferedStore::keep_in_feed(NamespaceIndex ns, const OwnedMessage& message, std::string note) {
  add_kept(ns, message);
  notes_.push_back(std::move(note));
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
  Definitions definitions = std::exchange(definitions_, {});
  unlocked([&] {
    if (!settlements_.empty()) store_->jobs().settle(settlements_, now_);
    if (!appends_.empty()) store_->jobs().append(appends_, now_);
    write_kept();
    if (!definitions.empty()) write_definitions(std::move(definitions));
  });
  clear_buffer();
}

void BufferedStore::write_kept() {
  std::size_t done = 0;
  for (const auto& [ns, length] : kept_runs_) {
    const store::NamespaceId id = namespace_ids_.find_or_create(*store_, ns);
    const auto messages = std::span(kept_).subspan(done, length);
    if (notes_.empty()) {
      store_->history().append(messages, now_, id);
    } else {
      store_->history().feed()->append(messages, std::span(notes_).subspan(done, length), now_, id);
    }
    done += length;
  }
}

void BufferedStore::write_definitions(Definitions definitions) {
  std::vector<Definition> stored;
  stored.reserve(definitions.size());
  for (auto& [ns, definition] : definitions) {
    definition.namespace_id = namespace_ids_.find_or_create(*store_, ns);
    stored.push_back(std::move(definition));
  }
  store_->jobs().define(stored);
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
  kept_runs_.clear();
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

bool BufferedStore::remembers(NamespaceIndex ns, std::string_view id) {
  const auto namespace_id = namespace_ids_.find(ns);
  return namespace_id && quick([&] { return store_->jobs().remembers(id, now_, *namespace_id); });
}

bool BufferedStore::has_room_for_id() { return ids_may_grow_ && store_->has_room_for_id(); }

void BufferedStore::remember(NamespaceIndex ns, std::string_view id, Time until) {
  quick([&] { store_->jobs().remember(id, until, namespace_ids_.find_or_create(*store_, ns)); });
  count(ns, room_for(id.size(), 1));
}

void BufferedStore::change_catalog(Change change, const std::function<void(Store&)>& write) {
  if (!records_catalog()) return;
  changes_.add(change == Change::kRemoval);
  call(write);
}

void BufferedStore::define(NamespaceIndex ns, Definition definition) {
  if (!records_catalog()) return;
  changes_.add(/*is_removal=*/definition.value.empty());
  definitions_.emplace_back(ns, std::move(definition));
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
