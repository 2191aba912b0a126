#include "broker/engine/schedule/lane_chooser.h"

#include <algorithm>

namespace holler::engine {

LaneChooser::Choice LaneChooser::choose(const Task& task, const Lane& current) const {
  if (task.answer) return Choice::kEither;
  const ClientId client = task.submission.client;
  const Command& command = task.submission.command;
  const auto durable_if = [](bool condition, Choice otherwise) {
    return condition ? Choice::kDurable : otherwise;
  };

  const auto choose_for = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, Publish>) {
      return by_jobs(client, each);
    } else if constexpr (kIsOneOf<T, Settle>) {
      return durable_if(parts_.settler.has_durable_job(client, each), Choice::kEither);
    } else if constexpr (kIsOneOf<T, Refused, StopWaiting, UpdateRights>) {
      return Choice::kEither;
    } else if constexpr (kIsOneOf<T, Consume, Cancel, Get, Peek, Purge, Redrive, DeleteQueue,
                                  Unbind>) {
      return by_queue(each.name);
    } else if constexpr (kIsOneOf<T, DeclareQueue>) {
      return durable_if(by_queue(each.name) == Choice::kDurable, Choice::kMemory);
    } else if constexpr (kIsOneOf<T, ListQueues>) {
      return durable_if(
          parts_.catalog.has_durable_queues() && parts_.durable_lane.store.is_usable(),
          Choice::kEither);
    } else if constexpr (kIsOneOf<T, CloseScope>) {
      return by_holdings(task, each.scope);
    } else if constexpr (kIsOneOf<T, Leave>) {
      return by_holdings(task, std::nullopt);
    } else {
      return durable_if(kIsOneOf<T, StartReplay, ContinueReplay, StopReplay, ReadBackup, Barrier>,
                        Choice::kMemory);
    }
  };
  if (changes_durable_catalog(command)) return Choice::kDurable;
  const Choice choice = std::visit(choose_for, command);
  if (current.is_durable) return choice;

  // The durable lane sends such a command back once its commit has ended.
  return durable_if(depends_on_open_commit(command, choice), choice);
}

// Nothing may be built on a change that may yet be rolled back, and no name that it has removed may
// be called missing.
bool LaneChooser::depends_on_open_commit(const Command& command, Choice choice) const {
  const bool declares = is_one_of<DeclareQueue, DeclareExchange, DeleteExchange, Bind>(command);
  if (declares && parts_.durable_lane.work.needs_stable_routes) return true;
  const CatalogChanges& changes = parts_.durable_lane.store.changes();
  if (!changes.any() || (!declares && choice != Choice::kEither)) return false;
  const auto names_a_change = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, Bind>) {
      return changes.has_exchange(each.source) || changes.has_queue(each.destination);
    } else if constexpr (requires { each.name; }) {
      return changes.has_queue(each.name);
    } else {
      return kIsOneOf<T, ListQueues>;
    }
  };
  return std::visit(names_a_change, command);
}

LaneChooser::Choice LaneChooser::by_queue(std::string_view name) const {
  const Queue* queue = parts_.catalog.find(name);
  if (queue == nullptr) return Choice::kEither;
  return queue->is_durable() ? Choice::kDurable : Choice::kMemory;
}

LaneChooser::Choice LaneChooser::by_jobs(ClientId client, const Publish& batch) const {
  const auto is_durable = [&](const Settle& settle) {
    return parts_.settler.has_durable_job(client, settle);
  };
  return std::ranges::any_of(batch.settlements, is_durable) ? Choice::kDurable : Choice::kEither;
}

LaneChooser::Choice LaneChooser::by_holdings(const Task& task, std::optional<ScopeId> scope) const {
  const ClientId client = task.submission.client;
  const bool has_durable_part = parts_.workers.uses(client, parts_.durable_lane, scope) ||
                                parts_.workers.may_regain_jobs(client) ||
                                (!scope && is_reading(client));
  return has_durable_part && !task.progress.durable_part_done ? Choice::kDurable : Choice::kMemory;
}

bool LaneChooser::is_reading(ClientId client) const {
  return parts_.replays.has_reader(client) || parts_.backups.is_read_by(client);
}

bool LaneChooser::changes_durable_catalog(const Command& command) const {
  // Another broker may just have declared what is missing here, or deleted what is there.
  const bool is_shared = parts_.durable_lane.store.is_shared();
  const auto is_durable = [](const auto* found, bool if_missing) {
    return found == nullptr ? if_missing : found->lane->is_durable;
  };
  const auto queue = [&](std::string_view name, bool if_missing) {
    return is_durable(parts_.catalog.find(name), if_missing);
  };
  const auto exchange = [&](std::string_view name, bool if_missing) {
    return is_durable(parts_.catalog.exchanges().find(name), if_missing);
  };

  const auto changes = [&]<class T>(const T& each) {
    if constexpr (kIsOneOf<T, DeclareQueue>) {
      return !each.passive && queue(each.name, each.spec.lifetime() == Lifetime::kDurable);
    } else if constexpr (kIsOneOf<T, Unbind, DeleteQueue>) {
      return queue(each.name, is_shared);
    } else if constexpr (kIsOneOf<T, DeclareExchange>) {
      return !each.passive && !each.name.starts_with(kReservedPrefix) &&
             exchange(each.name, each.spec.durable) &&
             (is_shared || parts_.catalog.exchanges().find(each.name) == nullptr);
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
  return std::visit(changes, command);
}

}  // namespace holler::engine
