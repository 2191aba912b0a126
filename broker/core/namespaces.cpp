#include "broker/core/namespaces.h"

#include <algorithm>
#include <utility>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::core {

Refusal check_namespace_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameSize || !is_printable(name) ||
      trim_blanks(name) != name || name == kEveryNamespace) {
    return Error{ErrorCode::kSyntax,
                 "a namespace's name is 1 to 255 bytes of printable UTF-8, other than *, with no "
                 "blank at either end"};
  }
  const auto invisible = unicode::find_invisible(name);
  if (!invisible) return std::nullopt;
  return Error{ErrorCode::kSyntax,
               "this namespace's name has " + invisible->description() + "; remove it"};
}

void Namespace::report_cap_reached(std::string_view cap) const {
  ++caps_reached;
  const auto now = std::chrono::steady_clock::now();
  auto due = next_warning_.load();
  if (now < due || !next_warning_.compare_exchange_strong(due, now + std::chrono::minutes(1)))
    return;
  warn_("the namespace " + quote(name) + " has reached its " + std::string(cap));
}

NamespaceTable::NamespaceTable(Namespace::Warn warn) : warn_(std::move(warn)) {
  find_or_add(kRootNamespaceName)->is_declared = true;
}

Namespace& NamespaceTable::at(NamespaceIndex index) {
  const std::scoped_lock lock(mutex_);
  return namespaces_.at(index);
}

Namespace* NamespaceTable::find(std::string_view name) { return find_or_add(name, 0); }

Namespace* NamespaceTable::find_or_add(std::string_view name, std::size_t most) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  if (namespaces_.size() >= std::min(most, kCapacity)) return nullptr;
  Namespace& added =
      namespaces_.emplace_back(static_cast<NamespaceIndex>(namespaces_.size()), name, warn_);
  by_name_.emplace(added.name, &added);
  return &added;
}

std::vector<Namespace*> NamespaceTable::all() {
  const std::scoped_lock lock(mutex_);
  std::vector<Namespace*> found;
  found.reserve(namespaces_.size());
  for (Namespace& each : namespaces_) found.push_back(&each);
  return found;
}

void NamespaceTable::declare(std::span<const NamespaceSettings> all_settings) {
  std::map<const Namespace*, NamespaceSettings> wanted;
  for (const NamespaceSettings& settings : all_settings) {
    wanted[find_or_add(settings.name)] = settings;
  }
  for (Namespace* each : all()) {
    each->is_declared = each->index == kRootNamespace || wanted.contains(each);
    const NamespaceSettings& settings = wanted[each];
    each->max_connections = settings.max_connections;
    each->max_queues = settings.max_queues;
    if (each->max_memory != settings.max_memory || each->max_disk != settings.max_disk)
      ++each->size_cap_changes;
    each->max_memory = settings.max_memory;
    each->max_disk = settings.max_disk;
  }
}

}  // namespace holler::core
