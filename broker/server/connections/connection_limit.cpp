#include "broker/server/connections/connection_limit.h"

#include <fmt/format.h>

#include <algorithm>

namespace holler::server {

ConnectionLimit::Slot& ConnectionLimit::Slot::operator=(Slot&& other) noexcept {
  if (limit_ != nullptr) limit_->release(*this);
  limit_ = std::exchange(other.limit_, nullptr);
  serial_ = other.serial_;
  status_ = other.status_;
  return *this;
}

ConnectionLimit::Slot::~Slot() {
  if (limit_ != nullptr) limit_->release(*this);
}

void ConnectionLimit::EvictionOrder::add(const std::string& source, std::uint64_t serial) {
  std::set<std::uint64_t>& serials = by_source_[source];
  if (!serials.empty()) ranks_.erase(rank_of(serials));
  serials.insert(serial);
  ++size_;
  ranks_.insert(rank_of(serials));
}

bool ConnectionLimit::EvictionOrder::remove(const std::string& source, std::uint64_t serial) {
  const auto found = by_source_.find(source);
  if (found == by_source_.end() || !found->second.contains(serial)) return false;
  ranks_.erase(rank_of(found->second));
  found->second.erase(serial);
  --size_;
  if (found->second.empty()) {
    by_source_.erase(found);
  } else {
    ranks_.insert(rank_of(found->second));
  }
  return true;
}

ConnectionLimit::Outcome ConnectionLimit::accept(Slot& slot, const std::string& source,
                                                 const Location& location) {
  const std::scoped_lock lock(mutex_);
  std::optional<Victim> victim;
  if (open_count_ >= cap_ + kMaxBeyondCap) {
    victim = evict(pending_);
    if (!victim) return {.has_room = false};
  }
  ++open_count_;
  slot.limit_ = this;
  assign_serial(slot);
  slot.status_ = Status::kPending;
  records_[slot.serial_] = {source, location};
  pending_.add(source, slot.serial_);
  return {.victim = victim};
}

ConnectionLimit::Outcome ConnectionLimit::change(Slot& slot, Status status,
                                                 const std::string& source,
                                                 const Location& location) {
  const std::scoped_lock lock(mutex_);
  const bool was_admitted = slot.status_ != Status::kPending;
  const bool is_admitted = status != Status::kPending;
  const bool becomes_admitted = is_admitted && !was_admitted;
  std::optional<Victim> victim;
  if (becomes_admitted && admitted_count_ >= cap_) {
    if (status == Status::kLoggedIn) victim = evict(anonymous_);
    if (!victim) return {.has_room = false};
  }
  const bool is_evicted = !remove_record(slot);
  if (becomes_admitted && !victim && open_count_ > cap_) victim = evict(pending_);
  if (becomes_admitted) ++admitted_count_;
  if (was_admitted && !is_admitted) --admitted_count_;
  if (slot.status_ == Status::kLoggedIn) assign_serial(slot);
  slot.status_ = status;
  if (status != Status::kLoggedIn) {
    records_[slot.serial_] = {source, location};
    if (!is_evicted) eviction_order(status).add(source, slot.serial_);
  }
  return {.victim = victim};
}

bool ConnectionLimit::has_room_for_login() {
  const std::scoped_lock lock(mutex_);
  return admitted_count_ < cap_ || !anonymous_.empty();
}

std::vector<ConnectionLimit::Victim> ConnectionLimit::evict_some() {
  constexpr std::size_t kMaxAtOnce = 64;
  const std::scoped_lock lock(mutex_);
  EvictionOrder& order = pending_.size() > 1 ? pending_ : anonymous_;
  std::vector<Victim> victims(std::min(kMaxAtOnce, order.size() / 2));
  std::ranges::generate(victims, [&] { return *evict(order); });
  return victims;
}

std::optional<ConnectionLimit::Location> ConnectionLimit::locate(const Victim& victim) {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(victim.serial);
  return found == records_.end() ? std::nullopt : std::optional(found->second.location);
}

std::optional<ConnectionLimit::Victim> ConnectionLimit::evict(EvictionOrder& order) {
  if (order.empty()) return std::nullopt;
  const std::uint64_t serial = order.first();
  const Record& record = records_.at(serial);
  order.remove(record.source, serial);
  return Victim{record.location.shard, serial};
}

void ConnectionLimit::warn_full() {
  const auto now = std::chrono::steady_clock::now();
  auto next = next_warning_.load();
  if (now < next || !next_warning_.compare_exchange_strong(next, now + std::chrono::minutes(1))) {
    return;
  }
  warn_(
      fmt::format("there are {} connections, so those without a login give way, and then it is "
                  "refusing new clients; raise --max-connections",
                  cap_));
}

bool ConnectionLimit::remove_record(const Slot& slot) {
  const auto record = records_.extract(slot.serial_);
  return record.empty() ||
         eviction_order(slot.status_).remove(record.mapped().source, slot.serial_);
}

void ConnectionLimit::release(const Slot& slot) {
  const std::scoped_lock lock(mutex_);
  remove_record(slot);
  --open_count_;
  if (slot.status_ != Status::kPending) --admitted_count_;
}

}  // namespace holler::server
