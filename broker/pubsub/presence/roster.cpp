#include "broker/pubsub/presence/roster.h"

#include <utility>
#include <vector>

namespace holler::pubsub {
namespace {

// It includes a share of its list, and the record that its own shard keeps of it.
std::size_t memory_of(const Roster::ListName& list, const Roster::Member& member) {
  constexpr std::size_t kOverhead = 512;
  return kOverhead + 2 * (list.ns.size() + list.topic.size()) + member.name.size() +
         member.owner.size();
}

}  // namespace

void Roster::set(const ListName& name, MemberId id, Member member) {
  const std::string after = member.name;
  count(name, member, /*is_added=*/true);
  const auto list = lists_.try_emplace(name).first;
  const Member before = std::exchange(list->second[id], std::move(member));
  count(name, before, /*is_added=*/false);
  if (after.empty()) list->second.erase(id);
  if (list->second.empty()) lists_.erase(list);
  if (before.name != after) observer_(name, id, before.name, after);
}

void Roster::count(const ListName& name, const Member& member, bool is_added) {
  if (member.name.empty()) return;
  const auto adjust = [is_added](auto& counts, const auto& key, std::size_t amount) {
    std::size_t& count = counts[key];
    count = is_added ? count + amount : count - amount;
    if (count == 0) counts.erase(key);
  };
  const std::size_t bytes = memory_of(name, member);
  memory_used_ = is_added ? memory_used_ + bytes : memory_used_ - bytes;
  adjust(memory_by_namespace_, name.ns, bytes);
  if (member.owner.empty()) return;
  adjust(claimants_[name], Claimant{member.since, member.owner, member.name}, 1);
  if (claimants_[name].empty()) claimants_.erase(name);
}

std::size_t Roster::memory_used_in(const std::string& ns) const {
  const auto found = memory_by_namespace_.find(ns);
  return found == memory_by_namespace_.end() ? 0 : found->second;
}

const Roster::Claimants& Roster::claimants(const ListName& claims) const {
  static const Claimants kNone;
  const auto found = claimants_.find(claims);
  return found == claimants_.end() ? kNone : found->second;
}

void Roster::mark_stale(std::uint64_t broker, std::uint32_t shard) {
  for (auto& [name, list] : lists_) {
    for (auto& [id, member] : list) member.is_stale |= id.broker == broker && member.shard == shard;
  }
}

void Roster::erase_stale(std::uint64_t broker, std::uint32_t shard) {
  std::vector<std::pair<ListName, MemberId>> stale;
  for (const auto& [name, list] : lists_) {
    for (const auto& [id, member] : list) {
      if (member.is_stale && id.broker == broker && member.shard == shard)
        stale.emplace_back(name, id);
    }
  }
  for (const auto& [name, id] : stale) set(name, id, {});
}

const Roster::List& Roster::find(const ListName& name) const {
  static const List kEmpty;
  const auto found = lists_.find(name);
  return found == lists_.end() ? kEmpty : found->second;
}

}  // namespace holler::pubsub
