#include "client/src/receive/memory_queues.h"

#include <algorithm>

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
  if (const auto found = queues_.find(entry.mapped()); found != queues_.end()) {
    found->second.is_refused = result.has_error();
  }
  return entry.mapped();
}

bool MemoryQueues::has_temporary() const {
  return std::ranges::any_of(queues_,
                             [](const auto& each) { return each.second.settings.temporary(); });
}

}  // namespace holler::detail
