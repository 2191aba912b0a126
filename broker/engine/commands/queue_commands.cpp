#include "broker/engine/commands/queue_commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/engine/api/work_queue.h"
#include "broker/engine/dispatch/auto_delete.h"
#include "broker/engine/dispatch/standby.h"
#include "broker/engine/shared/shared_usage.h"

namespace holler::engine {
namespace {

constexpr Amount kDefaultPeek{10, 256 * core::kKiB};
constexpr std::size_t kJobsPerStep = 5000;  // Of a purge or a redrive.

bool has_unheld_jobs(const Queue& queue) {
  return queue.store().counts(queue.id).held < queue.store().size(queue.id).count;
}

}  // namespace

std::uint64_t QueueCommands::count_waiting(Queue& queue) {
  parts_.dispatcher.serve(queue);
  return queue.store().counts(queue.id).waiting + queue.stuck.count;
}

Obstacle QueueCommands::run(const DeclareQueue& command, Task& task, Answer& answer) {
  const Submission& from = task.submission;
  const bool existed = parts_.catalog.find(task.submission.ns, command.name) != nullptr;
  if (auto refusal = parts_.declarations.run(command, from)) return {std::move(refusal)};
  Queue& queue = *parts_.catalog.find(task.submission.ns, command.name);
  if (queue.spec().exclusive) parts_.workers.find_or_add(from.client).user = from.user;
  if (!command.passive) cancel_auto_delete(queue);
  if (existed || queue.spec().expiry.unused) note_use(queue);
  if (existed) answer.count = count_waiting(queue);
  const std::size_t elsewhere = existed ? SharedUsage::other_consumers(queue) : 0;
  answer.consumers = queue.consumers.size() + elsewhere;
  return {};
}

Obstacle QueueCommands::run(const ChangeQueue& command, Task& task, Answer& /*answer*/) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kManage, task.submission))
    return {refusal};
  QueueSettings settings = *queue->settings;
  const SettingSet stated = apply_change(command, settings.spec);
  if (stated != SettingSet() && !settings.spec.has_dead_letter_queue()) {
    return {Error{ErrorCode::kConflict,
                  fmt::format("the queue {} has the arguments that it was declared with through "
                              "AMQP, and can only be paused and resumed",
                              queue->name)}};
  }
  settings.changed.bits |= stated.bits;
  settings.is_paused = command.paused.value_or(settings.is_paused);
  return {parts_.catalog.change_settings(*queue, settings)};
}

Obstacle QueueCommands::run(const Unbind& command, Task& task, Answer& /*answer*/) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kInspect, task.submission))
    return {refusal};
  return {parts_.catalog.unbind(*queue, command.pattern)};
}

Obstacle QueueCommands::run(const DeleteQueue& command, Task& task, Answer& answer) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (command.as_owner) {
    if (auto refusal =
            check_purge_or_delete(queue, command.name, task.submission, "delete a queue"))
      return {refusal};
  }
  // A commit that failed may have dropped it here and not on disk.
  if (queue == nullptr && command.if_exists) return {parts_.durable_lane.store.failure()};
  if (auto refusal = check_queue(queue, command.name, Purpose::kManage, task.submission))
    return {refusal};

  const std::uint64_t waiting = count_waiting(*queue);
  parts_.dead_letter_router.route_pending();  // Its dead letters leave first.
  if (!DeadLetters::may_drop(*queue)) return {.retry = Obstacle::Retry::kAfterDelay};
  const auto conflict = [&](std::string_view state) {
    return Error{ErrorCode::kConflict, fmt::format("the queue {} is {}", queue->name, state)};
  };
  if (command.if_unused && (!queue->consumers.empty() || SharedUsage::other_consumers(*queue) > 0))
    return {conflict("in use")};
  if (command.if_empty) {
    const Counts counts = queue->store().counts(queue->id);
    // What another broker holds may be its stuck dead letters.
    const bool may_have_stuck = queue->store().is_shared() &&
                                queue->spec().has_dead_letter_exchange() &&
                                counts.held > queue->held_count;
    if (may_have_stuck ||
        counts.waiting + counts.delayed + queue->stuck.count + queue->reserved.count > 0) {
      return {conflict("not empty")};
    }
  }
  answer.count = waiting;
  parts_.catalog.drop(*queue);
  return {};
}

Refusal QueueCommands::begin_step(Queue& queue, Progress& progress) {
  if (progress.queue == queue.id && progress.is_durable == queue.is_durable()) return std::nullopt;
  if (progress.queue != 0) return no_queue(queue.name);
  parts_.dispatcher.serve(queue);
  progress.mark = queue.store().call([](store::Store& store) { return store.jobs().mark(); });
  progress.queue = queue.id;
  progress.is_durable = queue.is_durable();
  return std::nullopt;
}

Obstacle QueueCommands::end_step(Queue& source, std::size_t count, Progress& progress) {
  parts_.workers.note_changed_in_store(source);
  progress.count += count;
  if (count == 0 || !has_unheld_jobs(source)) return {};
  return {.retry = Obstacle::Retry::kNextGroup};
}

Obstacle QueueCommands::run(const Purge& command, Task& task, Answer& /*answer*/) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (command.as_owner) {
    if (auto refusal = check_purge_or_delete(queue, command.name, task.submission, "purge a queue"))
      return {refusal};
  }
  if (auto refusal = check_queue(queue, command.name, Purpose::kInspect, task.submission))
    return {refusal};
  if (auto refusal = begin_step(*queue, task.progress)) return {std::move(refusal)};

  const std::size_t stuck = parts_.dead_letters.purge(*queue);
  const std::size_t purged = queue->store().call([&](store::Store& store) {
    return store.jobs().purge(queue->id, task.progress.mark, kJobsPerStep);
  });
  return end_step(*queue, stuck + purged, task.progress);
}

Obstacle QueueCommands::run(const Redrive& command, Task& task, Answer& /*answer*/) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kManage, task.submission))
    return {refusal};
  if (queue->dead_letter_queue == nullptr) {
    return {Error{ErrorCode::kConflict,
                  fmt::format("the queue {} keeps no dead letters of its own", queue->name)}};
  }
  if (auto refusal = begin_step(*queue, task.progress)) return {std::move(refusal)};

  queue->store().lock_out_others();
  Queue& dead = *queue->dead_letter_queue;
  const std::uint64_t most = queue->spec().overflow.max_jobs.value_or(UINT64_MAX);
  const std::uint64_t size = queue->store().size(queue->id).count + queue->reserved.count;
  const std::size_t room = most - std::min(most, size);
  if (room == 0) {
    if (!has_unheld_jobs(dead)) return {};
    return {
        Error{ErrorCode::kQueueFull,
              fmt::format("the queue {} is full; {} jobs were moved, and the rest are still in {}",
                          queue->name, task.progress.count, dead.name)}};
  }
  const std::size_t moved = queue->store().call([&](store::Store& store) {
    return store.jobs().move(dead.id, task.progress.mark, std::min(room, kJobsPerStep), queue->id,
                             parts_.lane.now);
  });
  parts_.workers.note_changed_in_store(*queue);
  return end_step(dead, moved, task.progress);
}

Obstacle QueueCommands::run(const Peek& command, Task& task, Answer& answer) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kInspect, task.submission))
    return {refusal};
  OutputBudget& output = parts_.lane.output;
  if (!output.ask(OutputBudget::Use::kAnswers) &&
      (!output.has_reserve() || has_unheld_jobs(*queue))) {
    return {.retry = Obstacle::Retry::kWithOutputBudget};
  }
  auto results = std::make_shared<Results>();
  results->jobs = queue->store().peek(
      queue->id, {command.count.value_or(kDefaultPeek.count), kDefaultPeek.bytes});
  for (Job& job : results->jobs) {
    job.message = with_reason(job);
    parts_.lane.work.bytes_read += job.message.size();
    output.take(sizeof job + job.message.size());
  }
  answer.results = std::move(results);
  return {};
}

Obstacle QueueCommands::run(const Consume& command, Task& task, Answer& /*answer*/) {
  const Submission& from = task.submission;
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kUse, task.submission))
    return {refusal};
  // Jobs that are beyond its limit, or have expired at its head, are not for this consumer. Nor may
  // a job come before the answer, as one would if this only changes a prefetch.
  if (queue->spec().expiry.only_at_head &&
      parts_.workers.find_consumer(from.client, *queue, command.tag) == nullptr) {
    parts_.dispatcher.serve(*queue);
  }
  // With a consumer here already, no other broker has an exclusive one.
  if (queue->consumers.empty() && !command.only_prefetch) {
    if (auto refusal = SharedUsage::check_consumer(*queue, command.exclusive))
      return {std::move(refusal)};
  }
  parts_.workers.find_or_add(from.client).user = from.user;
  Refusal refusal = parts_.workers.add_consumer(from.client, *queue, command);
  if (!refusal) try_to_activate(*queue);
  return {std::move(refusal)};
}

Obstacle QueueCommands::run(const Cancel& command, Task& task, Answer& /*answer*/) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  return {queue == nullptr ? no_queue(command.name)
                           : parts_.workers.cancel(task.submission.client, *queue, command.tag)};
}

Obstacle QueueCommands::run(const Get& command, Task& task, Answer& answer) {
  Queue* queue = parts_.catalog.find(task.submission.ns, command.name);
  if (auto refusal = check_queue(queue, command.name, Purpose::kUse, task.submission))
    return {refusal};
  const bool only_small = !parts_.lane.output.ask(OutputBudget::Use::kAnswers);
  if (only_small && !parts_.lane.output.has_reserve()) {
    return {.retry = Obstacle::Retry::kWithOutputBudget};
  }
  std::optional<Answer> got =
      parts_.dispatcher.get(task.submission.client, *queue, command, only_small);
  if (!got) {
    return {.retry = only_small && queue->hints.has_large_head ? Obstacle::Retry::kWithOutputBudget
                                                               : Obstacle::Retry::kNextGroup};
  }
  answer.count = got->count;
  return {std::move(got->refusal)};
}

}  // namespace holler::engine
