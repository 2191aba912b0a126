#include "broker/engine/commands/command_runner.h"

#include <utility>

#include "broker/engine/api/permissions.h"
#include "broker/engine/api/validation.h"
#include "broker/engine/cluster/cluster.h"
#include "broker/engine/commands/exchange_listing.h"
#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

bool means_name_is_missing(ErrorCode code) {
  return code == ErrorCode::kNoQueue || code == ErrorCode::kNotFound || code == ErrorCode::kNotKept;
}

}  // namespace

template <class T>
Obstacle CommandRunner::execute(T& command, Task& task, Answer& answer) {
  const Submission& from = task.submission;
  answer.survives_rollback = kIsOneOf<T, Consume, Cancel, SetPrefetch, Barrier>;
  if constexpr (requires { parts_.queue_commands.run(command, task, answer); }) {
    return parts_.queue_commands.run(command, task, answer);
  } else if constexpr (kIsOneOf<T, ListJobs, ManageJob>) {
    return parts_.job_commands.run(command, task, answer);
  } else if constexpr (kIsOneOf<T, Publish>) {
    return parts_.cluster.publisher().run(task, command, parts_.publish_runner, parts_.lane);
  } else if constexpr (kIsOneOf<T, Settle>) {
    return settle(command, task, answer);
  } else if constexpr (kIsOneOf<T, SettleClaim>) {
    return {parts_.settler.settle_claim(command, from)};
  } else if constexpr (kIsOneOf<T, ListConsumers>) {
    return parts_.cluster.directory().list(command, task, parts_.lane, answer);
  } else if constexpr (kIsOneOf<T, ListExchanges>) {
    return list_exchanges(command, from, parts_.catalog, parts_.lane, answer);
  } else if constexpr (kIsOneOf<T, ListQueues>) {
    return parts_.listings.run(from, parts_.lane, answer);
  } else if constexpr (kIsOneOf<T, DeclareExchange, DeleteExchange>) {
    return {parts_.declarations.run(command, from.ns)};
  } else if constexpr (kIsOneOf<T, Bind>) {
    return {parts_.declarations.run(command, from)};
  } else if constexpr (kIsOneOf<T, SetPrefetch>) {
    return {parts_.workers.set_prefetch(from.client, command)};
  } else if constexpr (kIsOneOf<T, CloseScope>) {
    return close_scope(command, task);
  } else if constexpr (kIsOneOf<T, Leave>) {
    return leave(command, task);
  } else if constexpr (kIsOneOf<T, UpdateRights>) {
    return update_rights(from.client);
  } else if constexpr (kIsOneOf<T, ReadBackup>) {
    return read_backup(command, from, answer);
  } else if constexpr (kIsOneOf<T, Keep>) {
    return keep(command, from.ns);
  } else if constexpr (kIsOneOf<T, Forget>) {
    return {parts_.catalog.rules(from.ns).forget(command.pattern)};
  } else if constexpr (kIsOneOf<T, StartReplay>) {
    parts_.feed.wake();  // So that it begins with what other brokers have confirmed.
    parts_.feed.read();
    return {parts_.replays.open(from, command, answer)};
  } else if constexpr (kIsOneOf<T, Refused>) {
    return {command.error};
  } else if constexpr (kIsOneOf<T, Barrier>) {
    return await_earlier(task);
  } else if constexpr (kIsOneOf<T, BeginStop>) {
    answer.count = parts_.workers.begin_stop(command);
  } else if constexpr (kIsOneOf<T, CatchUp>) {
    return catch_up(task);
  } else {
    execute_infallible(command, from);
  }
  return {};
}

template <class T>
void CommandRunner::execute_infallible(T& command, const Submission& from) {
  if constexpr (kIsOneOf<T, MarkCut>) {
    parts_.lane.events.push_back({0, command});
  } else if constexpr (kIsOneOf<T, ContinueReplay>) {
    parts_.replays.advance(from.client, command.replay, SIZE_MAX);
  } else if constexpr (kIsOneOf<T, StopReplay>) {
    parts_.replays.stop(from.client, command.replay);
  } else if constexpr (kIsOneOf<T, StopWaiting>) {
    parts_.blocked.stop_waiting(from.client, command.scope, parts_.lane);
  } else if constexpr (kIsOneOf<T, SubscribersFound>) {
    parts_.cluster.reply(command);
  } else if constexpr (kIsOneOf<T, JobsWritten>) {
    parts_.workers.note_written(from.client, command.bytes);
  } else {
    static_assert(kIsOneOf<T, Paused>);
    parts_.workers.set_paused(from.client, command.paused, parts_.lane.now);
  }
}

void CommandRunner::run(Task& task) {
  const ClientId client = task.submission.client;
  // A task that has overtaken a blocked one is tried now and then, whatever it waits for.
  if (task.until && !task.until()) {
    parts_.blocked.add(task, parts_.lane, {.retry = Obstacle::Retry::kAfterPeers});
    return;
  }
  task.until = nullptr;
  if (parts_.cluster.gate().is_finished(task)) return;
  if (task.answer) {
    if (const Obstacle wait = parts_.cluster.gate().before_held_answer(task)) {
      parts_.blocked.add(task, parts_.lane, wait);
    } else {
      parts_.lane.events.push_back({client, std::move(*task.answer)});
    }
    return;
  }
  const bool changes_shared_catalog = parts_.durable_lane.store.is_shared() &&
                                      parts_.lane.is_durable &&
                                      parts_.chooser.changes_durable_catalog(task.submission);
  // Its answer may need a wait of its own, and a client has only one.
  if (changes_shared_catalog && parts_.blocked.join_wait(task)) return;

  Answer answer{task.submission.command_id};
  Obstacle obstacle = check_and_execute(task, answer, changes_shared_catalog);
  if (postpone(task, obstacle)) return;

  answer.refusal = std::move(obstacle.refusal);
  // The name may be in the part of the catalog that cannot be read.
  if (answer.refusal && parts_.catalog.state() != Catalog::State::kKnown &&
      means_name_is_missing(answer.refusal->code)) {
    answer.refusal = parts_.durable_lane.store.failure().value_or(store_unavailable());
  }
  const auto* batch = std::get_if<Publish>(&task.submission.command);
  if (batch != nullptr && batch->stops_at_error && answer.refusal &&
      answer.refusal->code != ErrorCode::kStorage && answer.refusal->code != ErrorCode::kLimit) {
    parts_.settler.forbid_settling(client, batch->scope);
  }
  task.report(answer);
  if (answer.command_id != 0) send_answer(task, answer, changes_shared_catalog);
}

void CommandRunner::send_answer(Task& task, Answer& answer, bool changes_shared_catalog) {
  if (!answer.refusal) {
    const Obstacle wait = parts_.cluster.gate().after(task, answer, parts_.lane);
    if (changes_shared_catalog && parts_.shared_store.hold_answer(task, answer)) return;
    if (wait) {
      task.answer = std::make_unique<Answer>(std::move(answer));
      parts_.blocked.add(task, parts_.lane, wait);
      return;
    }
  }
  parts_.lane.events.push_back({task.submission.client, std::move(answer)});
}

Obstacle CommandRunner::check_and_execute(Task& task, Answer& answer, bool changes_shared_catalog) {
  Submission& from = task.submission;
  if (Obstacle obstacle = parts_.cluster.publisher().finish_round(task, parts_.lane))
    return obstacle;
  if (auto refusal = validate(from.command)) return {std::move(refusal)};
  if (task.is_shut_out && permit(nullptr, from.command)) return {shut_out()};
  if (task.has_new_rights && from.user) {
    if (auto refusal = permit(from.user.get(), from.command)) return {std::move(refusal)};
  }
  if (Obstacle obstacle = parts_.cluster.gate().before(task, parts_.lane)) return obstacle;
  if (changes_shared_catalog) {
    if (auto refusal = parts_.shared_store.prepare_change(from.ns, from.command)) {
      return {std::move(refusal)};
    }
    // Its queue or exchange may turn out to be in memory after all.
    if (parts_.chooser.choose(task, parts_.lane) == LaneChoice::kMemory) {
      return {.retry = Obstacle::Retry::kInMemoryLane};
    }
  }
  return std::visit([&](auto& command) { return execute(command, task, answer); }, from.command);
}

bool CommandRunner::postpone(Task& task, Obstacle& obstacle) {
  if (!parts_.lane.is_durable) task.progress.committed = task.progress.count;
  if (obstacle.shortage || obstacle.retry == Obstacle::Retry::kWithOutputBudget) {
    if (auto refusal = parts_.blocked.refusal_to_wait(task)) {
      obstacle = {std::move(refusal)};
      return false;
    }
  }
  if (obstacle.retry == Obstacle::Retry::kNever && !obstacle.shortage) return false;
  if (auto partial = task.make_partial_answer()) {
    parts_.lane.events.push_back({task.submission.client, std::move(*partial)});
  }
  if (obstacle.retry == Obstacle::Retry::kInDurableLane) {
    parts_.tasks.hand_to_durable_lane(task);
  } else {
    parts_.blocked.add(task, parts_.lane, obstacle);
  }
  return true;
}

void CommandRunner::run_side_effects() {
  for (const ClientId client : parts_.workers.take_finished()) {
    parts_.tasks.add({client, 0, Leave{/*orderly=*/true, {UINT64_MAX, UINT64_MAX}}});
  }
  parts_.dead_letter_router.route_pending();
  while (Queue* queue = take_queue_to_delete(parts_.lane)) {
    if (!parts_.shared_usage.may_auto_delete(*queue)) continue;
    const DeleteQueue retry{.name = queue->name, .if_exists = true, .if_unused = true};
    // A shared queue may be in use again by the time that its store is back.
    if (parts_.lane.is_durable && !parts_.lane.store.is_shared())
      parts_.tasks.retry_on_rollback(0, retry, queue->ns());
    parts_.catalog.drop(*queue);
  }
}

Obstacle CommandRunner::settle(const Settle& command, Task& task, Answer& answer) {
  const ClientId client = task.submission.client;
  if (command.is_unconfirmed && parts_.lane.is_durable) {
    parts_.tasks.retry_on_rollback(client, command);
  }
  answer.survives_rollback = command.is_unconfirmed;
  task.progress.failures = parts_.settler.settle(parts_.lane, client, command);
  task.progress.count = command.deliveries.size();
  return {};
}

// One read of the feed serves all the tasks of the group that were submitted before it.
Obstacle CommandRunner::catch_up(const Task& task) {
  Lane& lane = parts_.lane;
  if (!lane.is_durable || task.sequence <= lane.work.caught_up_sequence) return {};
  if (const Refusal& failure = lane.store.failure()) return {failure};
  const std::uint64_t newest = parts_.tasks.last_sequence();
  parts_.feed.wake();
  parts_.feed.read();
  if (parts_.feed.has_more()) return {.retry = Obstacle::Retry::kAfterDelay};
  lane.work.caught_up_sequence = newest;
  return {};
}

Obstacle CommandRunner::read_backup(const ReadBackup& command, const Submission& from,
                                    Answer& answer) {
  Refusal refusal = parts_.sync.open();
  if (!refusal) refusal = parts_.backups.read(from, command);
  if (!refusal) answer.command_id = 0;  // Backups answers it.
  return {std::move(refusal)};
}

Obstacle CommandRunner::close_durable(Task& task, std::optional<ScopeId> scope, bool orderly,
                                      LastSent last_sent) {
  const ClientId client = task.submission.client;
  // Acks that were rolled back come first, or their jobs would go back.
  for (const Submission& retry : parts_.tasks.retries()) {
    const auto* acks = std::get_if<Settle>(&retry.command);
    if (acks != nullptr && retry.client == client) {
      parts_.settler.settle(parts_.lane, client, *acks);
    }
  }
  parts_.tasks.retry_on_rollback(client, task.submission.command);
  parts_.settler.close(parts_.lane, client, scope, orderly, last_sent);
  task.progress.durable_part_done = true;
  return {.retry = Obstacle::Retry::kInMemoryLane};
}

Obstacle CommandRunner::keep(const Keep& command, NamespaceIndex ns) {
  const Refusal refusal = parts_.sync.open();
  return {refusal ? refusal : parts_.catalog.rules(ns).keep(command)};
}

Obstacle CommandRunner::await_earlier(const Task& task) const {
  const bool must_wait = parts_.tasks.has_deferred_before(task.sequence) ||
                         parts_.blocked.awaits_peers_before(task.sequence);
  return {.retry = must_wait ? Obstacle::Retry::kAfterDelay : Obstacle::Retry::kNever};
}

Obstacle CommandRunner::close_scope(const CloseScope& command, Task& task) {
  if (parts_.lane.is_durable) {
    return close_durable(task, command.scope, /*orderly=*/true, command.last_sent);
  }
  parts_.settler.close(parts_.lane, task.submission.client, command.scope, /*orderly=*/true,
                       command.last_sent);
  return {};
}

Obstacle CommandRunner::leave(const Leave& command, Task& task) {
  const ClientId client = task.submission.client;
  if (!parts_.lane.is_durable) {
    if (leave_memory(client, command)) return {};
    return {.retry = Obstacle::Retry::kAfterDelay};
  }
  parts_.replays.stop_all(client);
  parts_.backups.end(client, {ErrorCode::kStorage, "the reader left"});
  return close_durable(task, std::nullopt, command.orderly, command.last_sent);
}

bool CommandRunner::leave_memory(ClientId client, const Leave& command) {
  parts_.settler.close(parts_.lane, client, std::nullopt, command.orderly, command.last_sent);
  parts_.blocked.forget(client);
  // The homes of its detached jobs would take them back.
  if (const Worker* worker = parts_.workers.find(client); worker == nullptr || !worker->has_left) {
    parts_.cluster.gate().on_leave(client);
  }
  run_side_effects();
  bool is_done = true;
  for (Queue* queue : parts_.catalog.temporaries_of(client)) {
    if (DeadLetters::may_drop(*queue)) {
      parts_.catalog.drop(*queue);
    } else {
      is_done = false;
    }
  }
  return is_done;
}

Obstacle CommandRunner::update_rights(ClientId client) {
  TaskQueues& tasks = parts_.tasks;
  const ClientRights rights = tasks.new_rights_of(client).value_or(ClientRights());
  parts_.blocked.for_each_task_of(client, [&](Task& other) { tasks.apply_new_rights(other); });
  if (Worker* worker = parts_.workers.find(client)) worker->user = rights.user;
  // In both lanes, because a Consume may have been under way in the durable one.
  parts_.workers.end_forbidden_consumers(client, [&](const Queue& queue) {
    return !rights.applies_in(*queue.parent) || !may_keep_consumer(rights.user, client, queue);
  });
  if (parts_.lane.is_durable) {
    parts_.replays.stop_forbidden(client, rights);
    parts_.backups.end_if_forbidden(client, rights);
  } else {
    remove_forbidden_bindings(client, rights);
    if (tasks.is_in_durable_lane(client) || parts_.chooser.is_reading(client)) {
      return {.retry = Obstacle::Retry::kInDurableLane};
    }
  }
  tasks.finish_rights_update(client);
  return {};
}

void CommandRunner::remove_forbidden_bindings(ClientId client, const ClientRights& rights) {
  for (Queue* queue : parts_.catalog.temporaries_of(client)) {
    const UserPtr user = rights.applies_in(*queue->parent) ? rights.user : user_without_rights("");
    if (user && queue->spec().exclusive &&
        parts_.declarations.remove_forbidden_bindings(*queue, user->rights)) {
      parts_.workers.end_consumers(*queue, {.denied = true});
    }
  }
}

}  // namespace holler::engine
