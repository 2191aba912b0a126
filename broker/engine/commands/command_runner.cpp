#include "broker/engine/commands/command_runner.h"

#include <algorithm>
#include <utility>

#include "broker/engine/api/permissions.h"
#include "broker/engine/api/validation.h"

namespace holler::engine {
namespace {

bool is_about_a_name(ErrorCode code) {
  return code == ErrorCode::kNoQueue || code == ErrorCode::kNotFound || code == ErrorCode::kNotKept;
}

}  // namespace

template <class T>
Refusal CommandRunner::apply(const T& command, const Submission& from, Answer& answer) {
  answer.survives_rollback = kIsOneOf<T, SetPrefetch>;
  if constexpr (kIsOneOf<T, DeclareExchange, DeleteExchange>) {
    return parts_.declarations.run(command);
  } else if constexpr (kIsOneOf<T, Bind>) {
    return parts_.declarations.run(command, from);
  } else if constexpr (kIsOneOf<T, SetPrefetch>) {
    return parts_.workers.set_prefetch(from.client, command);
  } else if constexpr (kIsOneOf<T, Keep>) {
    const Refusal refusal = parts_.sync.open();
    return refusal ? refusal : parts_.catalog.rules().keep(command);
  } else if constexpr (kIsOneOf<T, Forget>) {
    return parts_.catalog.rules().forget(command.pattern);
  } else if constexpr (kIsOneOf<T, StartReplay>) {
    parts_.feed.wake();  // So that it begins with what other brokers have confirmed.
    parts_.feed.read();
    return parts_.replays.open(from.client, command, answer);
  } else if constexpr (kIsOneOf<T, Refused>) {
    return command.error;
  } else if constexpr (kIsOneOf<T, ContinueReplay>) {
    parts_.replays.advance(from.client, command.replay, SIZE_MAX);
  } else if constexpr (kIsOneOf<T, StopReplay>) {
    parts_.replays.stop(from.client, command.replay);
  } else if constexpr (kIsOneOf<T, StopWaiting>) {
    parts_.blocked.stop_waiting(from.client, command.scope, parts_.lane);
  } else if constexpr (kIsOneOf<T, JobsWritten>) {
    parts_.workers.note_written(from.client, command.bytes);
  } else {
    static_assert(kIsOneOf<T, Paused>);
    parts_.workers.set_paused(from.client, command.paused, parts_.lane.now);
  }
  return std::nullopt;
}

template <class T>
Obstacle CommandRunner::execute(T& command, Task& task, Answer& answer) {
  if constexpr (requires { parts_.queue_commands.run(command, task, answer); }) {
    return parts_.queue_commands.run(command, task, answer);
  } else {
    return {apply(command, task.submission, answer)};
  }
}

void CommandRunner::run(Task& task) {
  const ClientId client = task.submission.client;
  if (task.answer) {
    parts_.lane.events.push_back({client, std::move(*task.answer)});
    return;
  }
  const bool changes_shared_catalog =
      parts_.durable_lane.store.is_shared() && parts_.lane.is_durable &&
      parts_.chooser.changes_durable_catalog(task.submission.command);
  // Its answer may need a wait of its own, and a client has only one.
  if (changes_shared_catalog && parts_.blocked.join(task)) return;

  Answer answer{task.submission.command_id};
  Obstacle obstacle = check_and_execute(task, answer, changes_shared_catalog);
  if (postpone(task, obstacle)) return;

  answer.refusal = std::move(obstacle.refusal);
  if (answer.refusal && parts_.catalog.state() != Catalog::State::kKnown &&
      is_about_a_name(answer.refusal->code)) {
    answer.refusal = parts_.durable_lane.store.failure().value_or(store_unavailable());
  }
  const auto* batch = std::get_if<Publish>(&task.submission.command);
  if (batch != nullptr && batch->stops_at_error && answer.refusal &&
      answer.refusal->code != ErrorCode::kStorage && answer.refusal->code != ErrorCode::kLimit) {
    parts_.settler.force_return(client, batch->scope);
  }
  task.report(answer);
  if (answer.command_id == 0) return;
  if (changes_shared_catalog && !answer.refusal && parts_.shared_store.hold_answer(task, answer))
    return;
  parts_.lane.events.push_back({client, std::move(answer)});
}

Obstacle CommandRunner::check_and_execute(Task& task, Answer& answer, bool changes_shared_catalog) {
  Submission& from = task.submission;
  if (auto refusal = validate(from.command)) return {std::move(refusal)};
  if (task.has_new_rights && from.user) {
    if (auto refusal = permit(from.user.get(), from.command)) return {std::move(refusal)};
  }
  if (changes_shared_catalog) {
    if (auto refusal = parts_.shared_store.prepare_change(from.command))
      return {std::move(refusal)};
    // Its queue or exchange may turn out to be in memory after all.
    if (parts_.chooser.choose(task, parts_.lane) == LaneChooser::Choice::kMemory) {
      return {.retry = Obstacle::Retry::kInMemoryLane};
    }
  }
  return std::visit([&](auto& command) { return execute(command, task, answer); }, from.command);
}

bool CommandRunner::postpone(Task& task, Obstacle& obstacle) {
  BlockedClients& blocked = parts_.blocked;
  if (!parts_.lane.is_durable) task.progress.committed = task.progress.count;
  if (obstacle.shortage || obstacle.retry == Obstacle::Retry::kWithOutputBudget) {
    if (auto refusal = blocked.refusal_to_wait(task)) {
      obstacle = {std::move(refusal)};
      return false;
    }
  }
  switch (obstacle.retry) {
    case Obstacle::Retry::kNever:
      if (!obstacle.shortage || !obstacle.refusal) return false;
      blocked.await_room(task, parts_.lane, *obstacle.shortage, obstacle.refusal->text);
      break;
    case Obstacle::Retry::kNextGroup:
      blocked.await_next_group(task, parts_.lane, parts_.lane);
      break;
    case Obstacle::Retry::kSoon:
      blocked.await_poll(task, parts_.lane);
      break;
    case Obstacle::Retry::kInDurableLane:
      parts_.durable_tasks.push_back(task);
      break;
    case Obstacle::Retry::kInMemoryLane:
      blocked.await_next_group(task, parts_.lane, parts_.memory);
      break;
    case Obstacle::Retry::kWithOutputBudget:
      blocked.await_output(task, parts_.lane);
      break;
  }
  return true;
}

void CommandRunner::run_side_effects() {
  parts_.dead_letter_router.route_pending();
  while (Queue* queue = parts_.auto_delete.take_due(parts_.lane)) {
    if (parts_.lane.is_durable)
      parts_.resubmissions.record(
          0, DeleteQueue{.name = queue->name, .if_exists = true, .if_unused = true});
    parts_.catalog.drop(*queue);
  }
}

Obstacle CommandRunner::execute(Publish& command, Task& task, Answer& /*answer*/) {
  return parts_.publish_runner.run(task.submission, command, task.progress);
}

Obstacle CommandRunner::execute(Settle& command, Task& task, Answer& answer) {
  const ClientId client = task.submission.client;
  if (command.is_unconfirmed && parts_.lane.is_durable)
    parts_.resubmissions.record(client, command);
  answer.survives_rollback = command.is_unconfirmed;
  task.progress.failures = parts_.settler.settle(parts_.lane, client, command);
  task.progress.count = command.deliveries.size();
  return {};
}

Obstacle CommandRunner::execute(ListQueues& /*command*/, Task& task, Answer& answer) {
  if (!Listings::has_output_budget(parts_.lane))
    return {.retry = Obstacle::Retry::kWithOutputBudget};
  answer.results = parts_.listings.list(task.submission, parts_.lane);

  return {};
}

// NOLINTNEXTLINE(readability-make-member-function-const): the template would then be chosen.
Obstacle CommandRunner::execute(Barrier& /*command*/, Task& task, Answer& answer) {
  answer.survives_rollback = true;
  return {.retry = parts_.durable_tasks.has_backlog_before(task.sequence)
                       ? Obstacle::Retry::kSoon
                       : Obstacle::Retry::kNever};
}

Obstacle CommandRunner::execute(ReadBackup& command, Task& task, Answer& answer) {
  Refusal refusal = parts_.sync.open();
  if (!refusal) refusal = parts_.backups.read(task.submission, command.from_start);
  if (!refusal) answer.command_id = 0;  // Backups answers it.
  return {std::move(refusal)};
}

Obstacle CommandRunner::close_durable(Task& task, std::optional<ScopeId> scope, bool orderly,
                                      LastSent last_sent) {
  const ClientId client = task.submission.client;
  // Acks that were rolled back come first, or their jobs would go back.
  for (const Submission& retry : parts_.resubmissions.due()) {
    const auto* settle = std::get_if<Settle>(&retry.command);
    if (settle != nullptr && retry.client == client)
      parts_.settler.settle(parts_.lane, client, *settle);
  }
  parts_.resubmissions.record(client, task.submission.command);
  parts_.settler.close(parts_.lane, client, scope, orderly, last_sent);
  task.progress.durable_part_done = true;
  return {.retry = Obstacle::Retry::kInMemoryLane};
}

Obstacle CommandRunner::execute(CloseScope& command, Task& task, Answer& /*answer*/) {
  if (parts_.lane.is_durable)
    return close_durable(task, command.scope, /*orderly=*/true, command.last_sent);
  parts_.settler.close(parts_.lane, task.submission.client, command.scope, /*orderly=*/true,
                       command.last_sent);
  return {};
}

Obstacle CommandRunner::execute(Leave& command, Task& task, Answer& /*answer*/) {
  const ClientId client = task.submission.client;
  if (!parts_.lane.is_durable) {
    return {.retry =
                leave_memory(client, command) ? Obstacle::Retry::kNever : Obstacle::Retry::kSoon};
  }
  parts_.replays.stop_all(client);
  parts_.backups.end(client, {ErrorCode::kStorage, "the reader left"});
  return close_durable(task, std::nullopt, command.orderly, command.last_sent);
}

bool CommandRunner::leave_memory(ClientId client, const Leave& command) {
  parts_.settler.close(parts_.lane, client, std::nullopt, command.orderly, command.last_sent);
  parts_.blocked.forget(client);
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

// The task has the latest of the client's users.
Obstacle CommandRunner::execute(UpdateRights& /*command*/, Task& task, Answer& /*answer*/) {
  const Submission& from = task.submission;
  const auto apply_rights = [this](Task& other) { parts_.pending_rights.apply_to(other); };
  parts_.blocked.for_each_task_of(from.client, apply_rights);
  parts_.durable_tasks.for_each_in_backlog(from.client, apply_rights);
  if (Worker* worker = parts_.workers.find(from.client)) worker->user = name_of(from.user);
  // In both lanes, because a Consume may have been under way in the durable one.
  if (from.user) parts_.workers.end_forbidden_consumers(from.client, from.user->rights);

  if (!parts_.lane.is_durable) {
    if (from.user) end_forbidden_in_memory(from);
    if (parts_.durable_tasks.is_busy(from.client) || parts_.chooser.is_reading(from.client)) {
      return {.retry = Obstacle::Retry::kInDurableLane};
    }
  } else if (from.user) {
    parts_.replays.stop_forbidden(from.client, from.user->rights);
    if (auto refusal = permit(from.user.get(), ReadBackup()))
      parts_.backups.end(from.client, *refusal);
  }
  parts_.pending_rights.finish(from.client);
  return {};
}

void CommandRunner::end_forbidden_in_memory(const Submission& from) {
  for (Queue* queue : parts_.catalog.temporaries_of(from.client)) {
    if (queue->spec().exclusive &&
        parts_.declarations.remove_forbidden_bindings(*queue, from.user->rights)) {
      parts_.workers.end_consumers(*queue, {.denied = true});
    }
  }
}

}  // namespace holler::engine
