#include "broker/pubsub/presence/roster.h"

#include <utility>
#include <vector>

namespace holler::pubsub {
namespace {

// It includes a share of its list, and the record that its own shard keeps of it.
std::size_t memory_of(const Roster::ListName& list, const Roster::Member& member) {
  constexpr std::size_t kOverhead = 512;
  if (member.name.empty()) return 0;
  return kOverhead + 2 * (list.ns.size() + list.topic.size()) + member.name.size() +
         member.owner.size();
}

}  // namespace

void Roster::set(const ListName& name, MemberId id, Member member) {
  const std::string after = member.name;
  memory_used_ += memory_of(name, member);
  const auto list = lists_.try_emplace(name).first;
  const Member before = std::exchange(list->second[id], std::move(member));
  memory_used_ -= memory_of(name, before);
  if (after.empty()) list->second.erase(id);
  if (list->second.empty()) lists_.erase(list);
  if (before.name != after) observer_(name, id, before.name, after);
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
