#include "client/src/receive/memory_queues.h"

#include <algorithm>

#include "holler/error.h"
#include "proto/codec.h"

namespace holler::detail {

void MemoryQueues::note(const v1::ClientFrame& query) {
  if (query.has_declare_queue()) {
    const v1::DeclareQueue& declared = query.declare_queue();
    const v1::QueueSettings& settings = declared.settings();
    if (!settings.memory() && !settings.temporary() && !queues_.contains(declared.name())) return;
    Queue& queue = queues_[declared.name()];
    queue.settings.MergeFrom(settings);
    queue.patterns.insert(declared.pattern());
    return;
  }
  if (const auto changed = queues_.find(query.change_queue().name()); changed != queues_.end()) {
    v1::QueueSettings& settings = changed->second.settings;
    settings.MergeFrom(query.change_queue().settings());
    if (settings.max() == 0) settings.clear_max();
    if (settings.ttl_ms() == 0) settings.clear_ttl_ms();
    return;
  }
  const v1::ManageQueue& managed = query.manage_queue();
  const auto found = queues_.find(managed.name());
  if (found == queues_.end()) return;
  std::set<std::string>& patterns = found->second.patterns;
  if (managed.action() == v1::ManageQueue::UNBIND) patterns.erase(managed.pattern());
  if (managed.action() == v1::ManageQueue::DROP || patterns.empty()) queues_.erase(found);
}

void MemoryQueues::redeclare_all(std::string& out) {
  unanswered_.clear();
  for (const auto& [name, queue] : queues_) redeclare(name, queue, out);
}

bool MemoryQueues::on_queue_gone(std::string_view name, bool was_lost, std::string& out) {
  constexpr std::string_view kDeadSuffix = ".dead";
  if (name.ends_with(kDeadSuffix)) name.remove_suffix(kDeadSuffix.size());
  const auto found = queues_.find(name);
  if (found == queues_.end()) return false;
  if (!was_lost && !found->second.is_refused) {
    queues_.erase(found);
    return false;
  }
  redeclare(found->first, found->second, out);
  return true;
}

void MemoryQueues::redeclare(const std::string& name, const Queue& queue, std::string& out) {
  v1::ClientFrame frame;
  v1::DeclareQueue& declare = *frame.mutable_declare_queue();
  declare.set_name(name);
  *declare.mutable_settings() = queue.settings;
  for (const std::string& pattern : queue.patterns) {
    declare.set_id(++last_id_);
    declare.set_pattern(pattern);
    wire::append_frame(frame, out);
    unanswered_.emplace(last_id_, name);
  }
}

std::string MemoryQueues::on_result(const v1::Result& result) {
  const auto entry = unanswered_.extract(result.id());
  if (entry.empty()) return {};
  const auto found = queues_.find(entry.mapped());
  if (found == queues_.end()) return entry.mapped();
  const bool conflicts = result.error().code() == Error::kConflict;
  found->second.is_refused = conflicts;
  // Another queue has taken the name.
  if (conflicts && !found->second.settings.temporary()) queues_.erase(found);
  return entry.mapped();
}

bool MemoryQueues::has_temporary() const {
  return std::ranges::any_of(queues_,
                             [](const auto& each) { return each.second.settings.temporary(); });
}

}  // namespace holler::detail
