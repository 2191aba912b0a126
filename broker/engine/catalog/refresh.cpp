#include <algorithm>
#include <unordered_set>
#include <utility>

#include "broker/engine/api/bounds.h"
#include "broker/engine/catalog/catalog.h"

// The part of Catalog that follows a store which other brokers change.
namespace holler::engine {

void Catalog::save_shared() {
  if (!saved_) saved_ = snapshot_of_disk();
}

Queue* Catalog::find_shared(QueueId id) {
  const auto found = shared_.find(id);
  return found == shared_.end() ? nullptr : found->second;
}

void Catalog::announce_blindness(bool begins) {
  events_.push_back({0, PatternChanged{.pattern = "#", .added = begins, .durable = true}});
}

void Catalog::refresh(const std::function<void(Queue&, bool)>& on_end) {
  Snapshot stored{disk_.jobs().queues(), disk_.jobs().definitions(), disk_.history().rules()};
  const auto end = [&](Queue& queue) {
    on_end(queue, queue.vault != &disk_);
    drop(queue);
  };
  disk_.set_following(true);

  std::unordered_set<QueueId> ids;
  for (const QueueRecord& record : stored.queues) ids.insert(record.id);
  // By name, so each comes before its dead letters, which go with it.
  std::vector<QueueId> gone;
  for (const auto& [name, queue] : queues_) {
    if (queue.vault == &disk_ && !ids.contains(queue.id)) gone.push_back(queue.id);
  }
  for (const QueueId id : gone) {
    if (Queue* queue = find_shared(id)) end(*queue);
  }

  std::vector<QueueRecord> added;
  for (QueueRecord& record : stored.queues) {
    if (Queue* queue = find_shared(record.id)) {
      refresh_patterns(*queue, record.patterns);
      continue;
    }
    if (const auto own = queues_.find(record.name); own != queues_.end()) {
      const bool is_twin = !own->second.plain && own->second.dead_letters == nullptr;
      end(is_twin ? queues_.at(record.name.substr(0, record.name.size() - kDeadSuffix.size()))
                  : own->second);
    }
    added.push_back(std::move(record));
  }
  exchanges_.keep_only(stored.definitions);
  add_all(added, stored.definitions, disk_);
  refresh_rules(stored.rules);

  disk_.set_following(false);
  if (!std::exchange(has_refreshed_, true)) announce_blindness(false);
}

void Catalog::refresh_patterns(Queue& queue, const std::vector<std::string>& patterns) {
  if (queue.patterns == patterns) return;
  const std::unordered_set<std::string_view> wanted(patterns.begin(), patterns.end());
  for (const std::string& pattern : queue.patterns) {
    if (!wanted.contains(pattern)) remove_pattern(queue, pattern);
  }
  for (const std::string& pattern : patterns) {
    if (!bindings_.contains(queue, pattern)) add_pattern(queue, pattern);
  }
  queue.patterns = patterns;
}

void Catalog::refresh_rules(const std::vector<KeepRule>& rules) {
  const auto is_known = [&](const KeepRule& rule) { return rules_.contains(rule.pattern); };
  has_only_first_rules_ =
      !has_refreshed_ || (has_only_first_rules_ && std::ranges::all_of(rules, is_known));
  std::unordered_set<std::string_view> wanted;
  for (const KeepRule& rule : rules) wanted.insert(rule.pattern);
  for (const KeepRule& rule : this->rules()) {
    if (!wanted.contains(rule.pattern)) remove_rule(rule.pattern);
  }
  for (const KeepRule& rule : rules) add_rule(rule);
}

}  // namespace holler::engine
