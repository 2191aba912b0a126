#include "broker/engine/schedule/lane_chooser.h"

#include <algorithm>

namespace holler::engine {

LaneChoice LaneChooser::choose(const Task& task, const Lane& current) const {
  if (task.answer) return LaneChoice::kEither;
  if (task.progress.needs_memory_lane || task.progress.awaits_remote_copies)
    return LaneChoice::kMemory;
  const Command& command = task.submission.command;
  const auto has_durable_job = [&](const Settle& settle) {
    return parts_.settler.has_durable_job(task.submission.client, settle);
  };
  const auto durable_if = [](bool condition, LaneChoice otherwise) {
    return condition ? LaneChoice::kDurable : otherwise;
  };

  const auto choose_for = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, Publish>) {
      return durable_if(std::ranges::any_of(each.settlements, has_durable_job),
                        LaneChoice::kEither);
    } else if constexpr (kIsOneOf<T, Settle>) {
      return durable_if(has_durable_job(each), LaneChoice::kEither);
    } else if constexpr (kIsOneOf<T, SettleClaim>) {
      const auto& [broker, holder, delivery] = each.receipt;
      return durable_if(broker == 0 && parts_.settler.has_durable_job(holder, {{delivery}}),
                        LaneChoice::kMemory);
    } else if constexpr (kIsOneOf<T, Refused, StopWaiting, UpdateRights>) {
      return LaneChoice::kEither;
    } else if constexpr (kIsOneOf<T, Consume, Cancel, Get, Peek, Purge, Redrive, DeleteQueue,
                                  Unbind, ChangeQueue, ListJobs, ManageJob>) {
      return by_queue(task.submission.ns, each.name);
    } else if constexpr (kIsOneOf<T, DeclareQueue>) {
      return durable_if(by_queue(task.submission.ns, each.name) == LaneChoice::kDurable,
                        LaneChoice::kMemory);
    } else if constexpr (kIsOneOf<T, ListQueues>) {
      return durable_if(
          parts_.catalog.has_durable_queues() && parts_.durable_lane.store.is_usable(),
          LaneChoice::kEither);
    } else if constexpr (kIsOneOf<T, CatchUp>) {
      return durable_if(has_shared_history(), LaneChoice::kMemory);
    } else if constexpr (kIsOneOf<T, CloseScope>) {
      return by_consumers_and_held_jobs(task, each.scope);
    } else if constexpr (kIsOneOf<T, Leave>) {
      return by_consumers_and_held_jobs(task, std::nullopt);
    } else {
      return durable_if(kIsOneOf<T, StartReplay, ContinueReplay, StopReplay, ReadBackup, Barrier>,
                        LaneChoice::kMemory);
    }
  };
  if (changes_durable_catalog(task.submission)) return LaneChoice::kDurable;
  const LaneChoice choice = std::visit(choose_for, command);
  if (current.is_durable) return choice;

  // The durable lane sends such a command back once its commit has ended.
  return durable_if(depends_on_uncommitted_change(task.submission, choice), choice);
}

// Nothing may be built on a change that may yet be rolled back, and no name that it has removed may
// be called missing.
bool LaneChooser::depends_on_uncommitted_change(const Submission& from, LaneChoice choice) const {
  const Command& command = from.command;
  const bool declares = is_one_of<DeclareQueue, DeclareExchange, DeleteExchange, Bind>(command);
  if (declares && parts_.durable_lane.work.needs_stable_routes) return true;
  const CatalogChanges& changes = parts_.durable_lane.store.changes();
  if (!changes.any() || (!declares && choice != LaneChoice::kEither)) return false;
  const auto names_a_change = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, Bind>) {
      return changes.has_exchange(from.ns, each.source) ||
             changes.has_queue(from.ns, each.destination);
    } else if constexpr (requires { each.name; }) {
      return changes.has_queue(from.ns, each.name);
    } else {
      return kIsOneOf<T, ListQueues>;
    }
  };
  return std::visit(names_a_change, command);
}

LaneChoice LaneChooser::by_queue(NamespaceIndex ns, std::string_view name) const {
  const Queue* queue = parts_.catalog.find(ns, name);
  if (queue == nullptr) return LaneChoice::kEither;
  return queue->is_durable() ? LaneChoice::kDurable : LaneChoice::kMemory;
}

LaneChoice LaneChooser::by_consumers_and_held_jobs(const Task& task,
                                                   std::optional<ScopeId> scope) const {
  const ClientId client = task.submission.client;
  const bool has_durable_part = parts_.workers.uses(client, parts_.durable_lane, scope) ||
                                parts_.workers.has_uncommitted_releases(client) ||
                                (!scope && is_reading(client));
  return has_durable_part && !task.progress.durable_part_done ? LaneChoice::kDurable
                                                              : LaneChoice::kMemory;
}

bool LaneChooser::has_shared_history() const {
  return parts_.durable_lane.store.is_shared() && parts_.catalog.has_rules();
}

bool LaneChooser::is_reading(ClientId client) const {
  return parts_.replays.has_reader(client) || parts_.backups.is_read_by(client);
}

bool LaneChooser::changes_durable_catalog(const Submission& from) const {
  // Another broker may just have declared what is missing here, or deleted what is there.
  const bool is_shared = parts_.durable_lane.store.is_shared();
  const auto is_durable = [](const auto* found, bool if_missing) {
    return found == nullptr ? if_missing : found->lane->is_durable;
  };
  const auto queue = [&](std::string_view name, bool if_missing) {
    return is_durable(parts_.catalog.find(from.ns, name), if_missing);
  };
  const auto exchange = [&](std::string_view name, bool if_missing) {
    return is_durable(parts_.catalog.exchanges(from.ns).find(name), if_missing);
  };

  const auto changes = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, DeclareQueue>) {
      return !each.passive && queue(each.name, each.spec.lifetime() == Lifetime::kDurable);
    } else if constexpr (kIsOneOf<T, Unbind, DeleteQueue, ChangeQueue>) {
      return queue(each.name, is_shared);
    } else if constexpr (kIsOneOf<T, DeclareExchange>) {
      return !each.passive && !each.name.starts_with(kReservedPrefix) &&
             exchange(each.name, each.spec.durable) &&
             (is_shared || parts_.catalog.exchanges(from.ns).find(each.name) == nullptr);
    } else if constexpr (kIsOneOf<T, DeleteExchange>) {
      return exchange(each.name, is_shared);
    } else if constexpr (kIsOneOf<T, Bind>) {
      return exchange(each.source, is_shared) &&
             (each.to_exchange ? exchange(each.destination, is_shared)
                               : queue(each.destination, is_shared));
    } else {
      return kIsOneOf<T, Keep, Forget>;
    }
  };
  return std::visit(changes, from.command);
}

}  // namespace holler::engine
