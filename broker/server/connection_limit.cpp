#include "broker/server/connection_limit.h"

#include <algorithm>

namespace holler::server {

ConnectionLimit::Slot& ConnectionLimit::Slot::operator=(Slot&& other) noexcept {
  if (limit_ != nullptr) limit_->release(*this);
  limit_ = std::exchange(other.limit_, nullptr);
  serial_ = other.serial_;
  standing_ = other.standing_;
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
                                                 const Occupant& occupant) {
  const std::scoped_lock lock(mutex_);
  std::optional<Victim> victim;
  if (open_ >= cap_ + kMostBeyondCap) {
    victim = evict(pending_);
    if (!victim) return {.has_room = false};
  }
  ++open_;
  slot.limit_ = this;
  renumber(slot);
  slot.standing_ = Standing::kPending;
  records_[slot.serial_] = {source, occupant};
  pending_.add(source, slot.serial_);
  return {.victim = victim};
}

ConnectionLimit::Outcome ConnectionLimit::change(Slot& slot, Standing standing,
                                                 const std::string& source,
                                                 const Occupant& occupant) {
  const std::scoped_lock lock(mutex_);
  const bool was_admitted = slot.standing_ != Standing::kPending;
  const bool is_admitted = standing != Standing::kPending;
  const bool joins = is_admitted && !was_admitted;
  std::optional<Victim> victim;
  if (joins && admitted_ >= cap_) {
    if (standing == Standing::kMember) victim = evict(anonymous_);
    if (!victim) return {.has_room = false};
  }
  const bool is_leaving = !forget(slot);
  if (joins && !victim && open_ > cap_) victim = evict(pending_);
  if (joins) ++admitted_;
  if (was_admitted && !is_admitted) --admitted_;
  if (slot.standing_ == Standing::kMember) renumber(slot);
  slot.standing_ = standing;
  if (standing != Standing::kMember) {
    records_[slot.serial_] = {source, occupant};
    if (!is_leaving) order_of(standing).add(source, slot.serial_);
  }
  return {.victim = victim};
}

bool ConnectionLimit::has_room_for_member() {
  const std::scoped_lock lock(mutex_);
  return admitted_ < cap_ || !anonymous_.empty();
}

std::vector<ConnectionLimit::Victim> ConnectionLimit::evict_some() {
  constexpr std::size_t kMostAtOnce = 64;
  const std::scoped_lock lock(mutex_);
  EvictionOrder& order = pending_.size() > 1 ? pending_ : anonymous_;
  std::vector<Victim> victims(std::min(kMostAtOnce, order.size() / 2));
  std::ranges::generate(victims, [&] { return *evict(order); });
  return victims;
}

std::optional<ConnectionLimit::Occupant> ConnectionLimit::occupant_of(const Victim& victim) {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(victim.serial);
  return found == records_.end() ? std::nullopt : std::optional(found->second.occupant);
}

std::optional<ConnectionLimit::Victim> ConnectionLimit::evict(EvictionOrder& order) {
  if (order.empty()) return std::nullopt;
  const std::uint64_t serial = order.first();
  const Record& record = records_.at(serial);
  order.remove(record.source, serial);
  return Victim{record.occupant.shard, serial};
}

bool ConnectionLimit::forget(const Slot& slot) {
  const auto record = records_.extract(slot.serial_);
  return record.empty() || order_of(slot.standing_).remove(record.mapped().source, slot.serial_);
}

void ConnectionLimit::release(const Slot& slot) {
  const std::scoped_lock lock(mutex_);
  forget(slot);
  --open_;
  if (slot.standing_ != Standing::kPending) --admitted_;
}

}  // namespace holler::server
