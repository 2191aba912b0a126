#include "broker/engine/cluster/definition_stamps.h"

#include "broker/core/text/units.h"

namespace holler::engine {
namespace {

constexpr std::size_t kMaxRemovalBytes = 512 * core::kKiB;
constexpr std::size_t kRemovalOverhead = 160;

}  // namespace

DefinitionStamps::Stamp DefinitionStamps::find(const NameInNamespace& key) const {
  const auto found = stamps_.find(key);
  return found == stamps_.end() ? Stamp() : found->second;
}

void DefinitionStamps::set(const NameInNamespace& key, Stamp stamp) {
  forget(key);
  const auto entry = stamps_.emplace(key, stamp).first;
  if (!stamp.is_removal) return;
  removals_.emplace(stamp.time, &entry->first);
  removal_bytes_ += key.second.size() + kRemovalOverhead;
  while (removal_bytes_ > kMaxRemovalBytes) forget(*removals_.begin()->second);
}

void DefinitionStamps::forget(const NameInNamespace& key) {
  const auto found = stamps_.find(key);
  if (found == stamps_.end()) return;
  if (removals_.erase({found->second.time, &found->first}) > 0) {
    removal_bytes_ -= key.second.size() + kRemovalOverhead;
  }
  stamps_.erase(found);
}

}  // namespace holler::engine
