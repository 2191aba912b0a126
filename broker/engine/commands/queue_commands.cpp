#include "broker/engine/commands/queue_commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/topic/topic.h"

namespace holler::engine {
namespace {

constexpr Amount kUsualPeek{10, 256 * core::kKiB};
constexpr std::size_t kJobsPerStep = 5000;  // Of a purge or a redrive.

bool has_unheld_jobs(const Queue& queue) {
  return queue.store().counts(queue.id).held < queue.store().size(queue.id).count;
}

}  // namespace

Queue* QueueCommands::find(std::string_view name, Purpose purpose, const Task& task,
                           Obstacle& obstacle) {
  Queue* queue = parts_.catalog.find(name);
  if (queue == nullptr) {
    obstacle.refusal = no_queue(name);
  } else if (queue->store().failure()) {
    obstacle.refusal = queue->store().failure();
  } else if (purpose == Purpose::kUse) {
    obstacle.refusal = check_use(*queue, task.submission);
  } else if (is_locked_to(task.submission, *queue)) {
    obstacle.refusal = locked(*queue);
  } else if (purpose == Purpose::kManage && queue->spec().is_dead_letter_queue()) {
    obstacle.refusal = {ErrorCode::kConflict,
                        fmt::format("{} holds dead letters; name {} instead", name,
                                    name.substr(0, name.size() - core::kDeadSuffix.size()))};
  }
  return obstacle.refusal ? nullptr : queue;
}

std::uint64_t QueueCommands::count_waiting(Queue& queue) {
  parts_.dispatcher.serve(queue);
  return queue.store().counts(queue.id).waiting + queue.stuck.count;
}

Obstacle QueueCommands::run(const DeclareQueue& command, Task& task, Answer& answer) {
  const Submission& from = task.submission;
  const bool existed = parts_.catalog.find(command.name) != nullptr;
  if (auto refusal = parts_.declarations.run(command, from)) return {std::move(refusal)};
  Queue& queue = *parts_.catalog.find(command.name);
  if (queue.spec().exclusive) parts_.workers.find_or_add(from.client).user = name_of(from.user);
  if (!command.passive) parts_.auto_delete.cancel(queue);
  if (existed || queue.spec().expiry.unused) AutoDelete::note_use(queue);
  if (existed) answer.count = count_waiting(queue);
  answer.consumers = queue.consumers.size();
  return {};
}

Obstacle QueueCommands::run(const Unbind& command, Task& task, Answer& /*answer*/) {
  Obstacle obstacle;
  Queue* queue = find(command.name, Purpose::kInspect, task, obstacle);
  return queue == nullptr ? obstacle : Obstacle{parts_.catalog.unbind(*queue, command.pattern)};
}

Obstacle QueueCommands::run(const DeleteQueue& command, Task& task, Answer& answer) {
  const Queue* named = parts_.catalog.find(command.name);
  if (auto refusal =
          command.as_owner ? check_control(named, task.submission, "delete a queue") : Refusal()) {
    return {std::move(refusal)};
  }
  // A commit that failed may have dropped it here and not on disk.
  if (named == nullptr && command.if_exists) return {parts_.durable_lane.store.failure()};
  Obstacle obstacle;
  Queue* queue = find(command.name, Purpose::kManage, task, obstacle);
  if (queue == nullptr) return obstacle;

  const std::uint64_t waiting = count_waiting(*queue);
  parts_.dead_letter_router.route_pending();  // Its dead letters leave first.
  if (!DeadLetters::may_drop(*queue)) return {.retry = Obstacle::Retry::kSoon};
  const bool is_in_use = command.if_unused && !queue->consumers.empty();
  const Counts counts = command.if_empty ? queue->store().counts(queue->id) : Counts();
  if (is_in_use ||
      (command.if_empty &&
       counts.waiting + counts.delayed + queue->stuck.count + queue->reserved.count > 0)) {
    return {Error{ErrorCode::kConflict, fmt::format("the queue {} is {}", queue->name,
                                                    is_in_use ? "in use" : "not empty")}};
  }
  answer.count = waiting;
  parts_.catalog.drop(*queue);
  return {};
}

Refusal QueueCommands::begin_step(Queue& queue, Progress& progress) {
  if (progress.queue != 0) {
    return progress.queue == queue.id && progress.is_durable == queue.is_durable()
               ? Refusal()
               : no_queue(queue.name);
  }
  parts_.dispatcher.serve(queue);
  progress.before = queue.store().call([](store::Store& store) { return store.jobs().mark(); });
  progress.queue = queue.id;
  progress.is_durable = queue.is_durable();
  return std::nullopt;
}

Obstacle QueueCommands::end_step(Queue& source, std::size_t count, Progress& progress) {
  parts_.workers.note_removal(source);
  progress.count += count;
  return {.retry = count > 0 && has_unheld_jobs(source) ? Obstacle::Retry::kNextGroup
                                                        : Obstacle::Retry::kNever};
}

Obstacle QueueCommands::run(const Purge& command, Task& task, Answer& /*answer*/) {
  Obstacle obstacle;
  if (command.as_owner)
    obstacle.refusal =
        check_control(parts_.catalog.find(command.name), task.submission, "purge a queue");
  Queue* queue = obstacle ? nullptr : find(command.name, Purpose::kInspect, task, obstacle);
  if (queue == nullptr) return obstacle;
  if (auto refusal = begin_step(*queue, task.progress)) return {std::move(refusal)};

  const std::size_t stuck = parts_.dead_letters.purge(*queue);
  const std::size_t purged =
      queue->store().call([&, before = task.progress.before](store::Store& store) {
        return store.jobs().purge(queue->id, before, kJobsPerStep);
      });
  return end_step(*queue, stuck + purged, task.progress);
}

Obstacle QueueCommands::run(const Redrive& command, Task& task, Answer& /*answer*/) {
  Obstacle obstacle;
  Queue* queue = find(command.name, Purpose::kManage, task, obstacle);
  if (queue == nullptr) return obstacle;
  if (queue->dead_letter_queue == nullptr) {
    return {Error{ErrorCode::kConflict,
                  fmt::format("the queue {} keeps no dead letters of its own", queue->name)}};
  }
  if (auto refusal = begin_step(*queue, task.progress)) return {std::move(refusal)};

  queue->store().lock_out_others();
  Queue& dead = *queue->dead_letter_queue;
  const std::uint64_t most = queue->spec().overflow.max_jobs.value_or(UINT64_MAX);
  const std::size_t room =
      most -
      std::min<std::uint64_t>(most, queue->store().size(queue->id).count + queue->reserved.count);
  if (room == 0) {
    if (!has_unheld_jobs(dead)) return {};
    return {
        Error{ErrorCode::kQueueFull,
              fmt::format("the queue {} is full; {} jobs were moved, and the rest are still in {}",
                          queue->name, task.progress.count, dead.name)}};
  }
  const std::size_t moved =
      queue->store().call([&, before = task.progress.before](store::Store& store) {
        return store.jobs().move(dead.id, before, std::min(room, kJobsPerStep), queue->id,
                                 parts_.lane.now);
      });
  parts_.workers.note_removal(*queue);
  return end_step(dead, moved, task.progress);
}

Obstacle QueueCommands::run(const Peek& command, Task& task, Answer& answer) {
  Obstacle obstacle;
  Queue* queue = find(command.name, Purpose::kInspect, task, obstacle);
  if (queue == nullptr) return obstacle;
  OutputBudget& output = parts_.lane.output;
  if (!output.ask(OutputBudget::Use::kAnswers) &&
      (!output.has_reserve() || has_unheld_jobs(*queue))) {
    return {.retry = Obstacle::Retry::kWithOutputBudget};
  }
  auto results = std::make_shared<Results>();
  results->jobs =
      queue->store().peek(queue->id, {command.count.value_or(kUsualPeek.count), kUsualPeek.bytes});
  for (Job& job : results->jobs) {
    job.message = with_reason(job);
    parts_.lane.work.bytes_read += job.message.size();
    output.take(sizeof job + job.message.size());
  }
  answer.results = std::move(results);
  return {};
}

Obstacle QueueCommands::run(const Consume& command, Task& task, Answer& answer) {
  const Submission& from = task.submission;
  answer.survives_rollback = true;
  Obstacle obstacle;
  Queue* queue = find(command.name, Purpose::kUse, task, obstacle);
  if (queue == nullptr) return obstacle;
  // Jobs that are beyond its limit, or have expired at its head, are not for this consumer. Nor may
  // a job come before the answer, as one would if this only changes a prefetch.
  if (queue->spec().expiry.only_at_head &&
      !parts_.workers.consumes(from.client, *queue, command.tag)) {
    parts_.dispatcher.serve(*queue);
  }
  obstacle.refusal = parts_.workers.add_consumer(from.client, *queue, command);
  parts_.workers.find_or_add(from.client).user = name_of(from.user);
  return obstacle;
}

Obstacle QueueCommands::run(const Cancel& command, Task& task, Answer& answer) {
  answer.survives_rollback = true;
  Queue* queue = parts_.catalog.find(command.name);
  return {queue == nullptr ? no_queue(command.name)
                           : parts_.workers.cancel(task.submission.client, *queue, command.tag)};
}

Obstacle QueueCommands::run(const Get& command, Task& task, Answer& answer) {
  Obstacle obstacle;
  Queue* queue = find(command.name, Purpose::kUse, task, obstacle);
  if (queue == nullptr) return obstacle;
  const bool only_small = !parts_.lane.output.ask(OutputBudget::Use::kAnswers);
  if (only_small && !parts_.lane.output.has_reserve())
    return {.retry = Obstacle::Retry::kWithOutputBudget};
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
