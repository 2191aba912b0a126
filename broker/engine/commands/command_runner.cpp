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
    return with_.declarations.run(command);
  } else if constexpr (kIsOneOf<T, Bind>) {
    return with_.declarations.run(command, from);
  } else if constexpr (kIsOneOf<T, SetPrefetch>) {
    return with_.workers.set_prefetch(from.client, command);
  } else if constexpr (kIsOneOf<T, Keep>) {
    const Refusal refusal = with_.sync.open();
    return refusal ? refusal : with_.catalog.rules().keep(command);
  } else if constexpr (kIsOneOf<T, Forget>) {
    return with_.catalog.rules().forget(command.pattern);
  } else if constexpr (kIsOneOf<T, StartReplay>) {
    with_.feed.wake();  // So that it begins with what other brokers have confirmed.
    with_.feed.read();
    return with_.replays.open(from.client, command, answer);
  } else if constexpr (kIsOneOf<T, Refused>) {
    return command.error;
  } else if constexpr (kIsOneOf<T, ContinueReplay>) {
    with_.replays.advance(from.client, command.replay, SIZE_MAX);
  } else if constexpr (kIsOneOf<T, StopReplay>) {
    with_.replays.stop(from.client, command.replay);
  } else if constexpr (kIsOneOf<T, StopWaiting>) {
    with_.blocked.stop_waiting(from.client, command.scope, with_.lane);
  } else if constexpr (kIsOneOf<T, Drained>) {
    with_.workers.note_drained(from.client, command.bytes);
  } else {
    static_assert(kIsOneOf<T, Paused>);
    with_.workers.set_paused(from.client, command.paused, with_.lane.now);
  }
  return std::nullopt;
}

template <class T>
Obstacle CommandRunner::execute(T& command, Task& task, Answer& answer) {
  if constexpr (requires { with_.queue_commands.run(command, task, answer); }) {
    return with_.queue_commands.run(command, task, answer);
  } else {
    return {apply(command, task.submission, answer)};
  }
}

void CommandRunner::run(Task& task) {
  const ClientId client = task.submission.client;
  if (task.answer) {
    with_.lane.events.push_back({client, std::move(*task.answer)});
    return;
  }
  const bool changes_shared_catalog =
      with_.disk.store.is_shared() && with_.lane.is_durable &&
      with_.chooser.changes_durable_catalog(task.submission.command);
  // Its answer may need a wait of its own, and a client has only one.
  if (changes_shared_catalog && with_.blocked.join(task)) return;

  Answer answer{task.submission.ticket};
  Obstacle obstacle = check_and_execute(task, answer, changes_shared_catalog);
  if (postpone(task, obstacle)) return;

  answer.refusal = std::move(obstacle.refusal);
  if (answer.refusal && with_.catalog.state() != Catalog::State::kKnown &&
      is_about_a_name(answer.refusal->code)) {
    answer.refusal = with_.disk.store.failure().value_or(store_is_away());
  }
  const auto* batch = std::get_if<Publish>(&task.submission.command);
  if (batch != nullptr && batch->stops_at_error && answer.refusal &&
      answer.refusal->code != ErrorCode::kStorage && answer.refusal->code != ErrorCode::kLimit) {
    with_.settler.force_return(client, batch->scope);
  }
  task.report(answer);
  if (answer.ticket == 0) return;
  if (changes_shared_catalog && !answer.refusal && with_.shared_store.hold_answer(task, answer))
    return;
  with_.lane.events.push_back({client, std::move(answer)});
}

Obstacle CommandRunner::check_and_execute(Task& task, Answer& answer, bool changes_shared_catalog) {
  Submission& from = task.submission;
  if (auto refusal = validate(from.command)) return {std::move(refusal)};
  if (task.has_new_rights && from.user) {
    if (auto refusal = permit(from.user.get(), from.command)) return {std::move(refusal)};
  }
  if (changes_shared_catalog) {
    if (auto refusal = with_.shared_store.prepare_change(from.command)) return {std::move(refusal)};
    // Its queue or exchange may turn out to be in memory after all.
    if (with_.chooser.choose(task, with_.lane) == LaneChooser::Choice::kMemory) {
      return {.retry = Obstacle::Retry::kInMemoryLane};
    }
  }
  return std::visit([&](auto& command) { return execute(command, task, answer); }, from.command);
}

bool CommandRunner::postpone(Task& task, Obstacle& obstacle) {
  BlockedClients& blocked = with_.blocked;
  if (!with_.lane.is_durable) task.progress.committed = task.progress.count;
  if (obstacle.shortage || obstacle.retry == Obstacle::Retry::kWithOutputBudget) {
    if (auto refusal = blocked.refusal_to_wait(task)) {
      obstacle = {std::move(refusal)};
      return false;
    }
  }
  switch (obstacle.retry) {
    case Obstacle::Retry::kNever:
      if (!obstacle.shortage || !obstacle.refusal) return false;
      blocked.await_room(task, with_.lane, *obstacle.shortage, obstacle.refusal->text);
      break;
    case Obstacle::Retry::kNextGroup:
      blocked.await_next_group(task, with_.lane, with_.lane);
      break;
    case Obstacle::Retry::kSoon:
      blocked.await_poll(task, with_.lane);
      break;
    case Obstacle::Retry::kInDurableLane:
      with_.durable_tasks.push_back(task);
      break;
    case Obstacle::Retry::kInMemoryLane:
      blocked.await_next_group(task, with_.lane, with_.memory);
      break;
    case Obstacle::Retry::kWithOutputBudget:
      blocked.await_output(task, with_.lane);
      break;
  }
  return true;
}

void CommandRunner::follow_up() {
  with_.dead_letter_router.route_pending();
  while (Queue* queue = with_.auto_delete.take_due(with_.lane)) {
    if (with_.lane.is_durable)
      with_.retries.record(0,
                           DeleteQueue{.name = queue->name, .if_exists = true, .if_unused = true});
    with_.catalog.drop(*queue);
  }
}

Obstacle CommandRunner::execute(Publish& command, Task& task, Answer& /*answer*/) {
  return with_.publisher.run(task.submission, command, task.progress);
}

Obstacle CommandRunner::execute(Settle& command, Task& task, Answer& answer) {
  const ClientId client = task.submission.client;
  if (command.is_unconfirmed && with_.lane.is_durable) with_.retries.record(client, command);
  answer.survives_rollback = command.is_unconfirmed;
  task.progress.failures = with_.settler.settle(with_.lane, client, command);
  task.progress.count = command.deliveries.size();
  return {};
}

Obstacle CommandRunner::execute(ListQueues& /*command*/, Task& task, Answer& answer) {
  if (!Listings::has_output_budget(with_.lane))
    return {.retry = Obstacle::Retry::kWithOutputBudget};
  answer.results = with_.listings.list(task.submission, with_.lane);

  return {};
}

// NOLINTNEXTLINE(readability-make-member-function-const): the template would then be chosen.
Obstacle CommandRunner::execute(Barrier& /*command*/, Task& task, Answer& answer) {
  answer.survives_rollback = true;
  return {.retry = with_.durable_tasks.has_backlog_before(task.sequence) ? Obstacle::Retry::kSoon
                                                                         : Obstacle::Retry::kNever};
}

Obstacle CommandRunner::execute(ReadBackup& command, Task& task, Answer& answer) {
  Refusal refusal = with_.sync.open();
  if (!refusal) refusal = with_.backups.read(task.submission, command.from_start);
  if (!refusal) answer.ticket = 0;  // Backups answers it.
  return {std::move(refusal)};
}

Obstacle CommandRunner::close_durable(Task& task, std::optional<ScopeId> scope, bool orderly,
                                      LastSent last_sent) {
  const ClientId client = task.submission.client;
  // Acks that were rolled back come first, or their jobs would go back.
  for (const Submission& retry : with_.retries.due()) {
    const auto* settle = std::get_if<Settle>(&retry.command);
    if (settle != nullptr && retry.client == client)
      with_.settler.settle(with_.lane, client, *settle);
  }
  with_.retries.record(client, task.submission.command);
  with_.settler.close(with_.lane, client, scope, orderly, last_sent);
  task.progress.durable_part_done = true;
  return {.retry = Obstacle::Retry::kInMemoryLane};
}

Obstacle CommandRunner::execute(CloseScope& command, Task& task, Answer& /*answer*/) {
  if (with_.lane.is_durable)
    return close_durable(task, command.scope, /*orderly=*/true, command.last_sent);
  with_.settler.close(with_.lane, task.submission.client, command.scope, /*orderly=*/true,
                      command.last_sent);
  return {};
}

Obstacle CommandRunner::execute(Leave& command, Task& task, Answer& /*answer*/) {
  const ClientId client = task.submission.client;
  if (!with_.lane.is_durable) {
    return {.retry =
                leave_memory(client, command) ? Obstacle::Retry::kNever : Obstacle::Retry::kSoon};
  }
  with_.replays.stop_all(client);
  with_.backups.end(client, {ErrorCode::kStorage, "the reader left"});
  return close_durable(task, std::nullopt, command.orderly, command.last_sent);
}

bool CommandRunner::leave_memory(ClientId client, const Leave& command) {
  with_.settler.close(with_.lane, client, std::nullopt, command.orderly, command.last_sent);
  with_.blocked.forget(client);
  follow_up();
  bool is_done = true;
  for (Queue* queue : with_.catalog.temporaries_of(client)) {
    if (DeadLetters::may_drop(*queue)) {
      with_.catalog.drop(*queue);
    } else {
      is_done = false;
    }
  }
  return is_done;
}

// The task has the latest of the client's users.
Obstacle CommandRunner::execute(UpdateRights& /*command*/, Task& task, Answer& /*answer*/) {
  const Submission& from = task.submission;
  const auto apply_rights = [this](Task& other) { with_.pending_rights.apply_to(other); };
  with_.blocked.for_each_task_of(from.client, apply_rights);
  with_.durable_tasks.for_each_in_backlog(from.client, apply_rights);
  if (Worker* worker = with_.workers.find(from.client)) worker->user = name_of(from.user);
  // In both lanes, because a Consume may have been under way in the durable one.
  if (from.user) with_.workers.end_forbidden_consumers(from.client, from.user->rights);

  if (!with_.lane.is_durable) {
    if (from.user) end_forbidden_in_memory(from);
    if (with_.durable_tasks.is_busy(from.client) || with_.chooser.is_reading(from.client)) {
      return {.retry = Obstacle::Retry::kInDurableLane};
    }
  } else if (from.user) {
    with_.replays.stop_forbidden(from.client, from.user->rights);
    if (auto refusal = permit(from.user.get(), ReadBackup()))
      with_.backups.end(from.client, *refusal);
  }
  with_.pending_rights.finish(from.client);
  return {};
}

void CommandRunner::end_forbidden_in_memory(const Submission& from) {
  for (Queue* queue : with_.catalog.temporaries_of(from.client)) {
    if (queue->spec().exclusive &&
        with_.declarations.remove_forbidden_bindings(*queue, from.user->rights)) {
      with_.workers.end_consumers(*queue, {.denied = true});
    }
  }
}

}  // namespace holler::engine
