#include <fmt/core.h>

#include <utility>

#include "broker/queue/bounds.h"
#include "broker/queue/engine.h"

// The part of Engine that knows what each order means.
namespace holler::queue {
namespace {

using core::ErrorCode;

constexpr std::size_t kPeekBytes = 256 * core::kKiB;
constexpr std::size_t kPeekCount = 10;

bool is_about_a_name(ErrorCode code) {
  return code == ErrorCode::kNoQueue || code == ErrorCode::kNotFound || code == ErrorCode::kNotKept;
}

}  // namespace

// Runs one command, and fills in its answer.
struct Engine::Runner {
  Engine& engine;
  Task& task;
  const Command& command = task.command;
  Answer answer{command.ticket};
  bool answers_later = false;
  bool waits = false;
  std::optional<Shortage> shortage;

  Task::Progress& progress() {
    if (!task.progress) task.progress = std::make_unique<Task::Progress>();
    return *task.progress;
  }

  // Null, with the answer refused, if there is no such queue or its disk has failed.
  Queue* find(std::string_view name) {
    Queue* queue = engine.catalog_.find(name);
    answer.refusal = queue == nullptr ? no_queue(name) : queue->vault->failure();
    return answer.refusal ? nullptr : queue;
  }

  Queue* find_to_use(std::string_view name) {
    Queue* queue = find(name);
    if (queue != nullptr) answer.refusal = check_use(*queue, command);
    return answer.refusal ? nullptr : queue;
  }

  // The jobs that wait, now that those before this command have had their effect.
  std::uint64_t count_waiting(Queue& queue) {
    engine.dispatcher_.serve(queue);
    return queue.vault->jobs().counts(queue.id, engine.now_).waiting;
  }

  Queue* find_unless_twin(std::string_view name) {
    Queue* queue = find(name);
    if (queue == nullptr || queue->plain || queue->dead_letters != nullptr) return queue;
    answer.refusal = {ErrorCode::kConflict,
                      fmt::format("{} holds dead letters; name {} instead", name,
                                  name.substr(0, name.size() - kDeadSuffix.size()))};
    return nullptr;
  }

  void conclude(Intake::Outcome outcome, bool may_wait) {
    answer.refusal = std::move(outcome.refusal);
    if (!may_wait) return;
    shortage = outcome.shortage;
    waits = shortage.has_value();
    if (outcome.is_too_large) {
      answer.refusal = {ErrorCode::kTooLong,
                        "its copies are too large for queues in memory; make them durable, or "
                        "raise --max-memory"};
    }
  }

  void operator()(Publish& order) {
    Intake::Outcome outcome = engine.intake_.take(command, order);
    answer.count = outcome.takers;
    conclude(std::move(outcome), order.options.waits);
  }

  void operator()(Relay& order) {
    for (Publish& message : order.messages) answer.count += engine.intake_.relay(message);
  }

  void operator()(Send& order) {
    std::vector<Mishap> mishaps;
    if (task.progress) {
      answer.count = task.progress->count;
      mishaps = std::move(task.progress->mishaps);
    }
    for (; answer.count < order.letters.size(); ++answer.count) {
      Send::Letter& letter = order.letters[answer.count];
      Intake::Outcome outcome = engine.intake_.take(command, letter);
      if (!outcome.refusal) {
        if (outcome.takers == 0 && letter.mandatory) {
          mishaps.push_back({answer.count, std::move(letter.content)});
        }
        continue;
      }
      conclude(std::move(outcome), /*may_wait=*/true);
      if (waits || answer.refusal->code != ErrorCode::kQueueFull) break;
      answer.refusal.reset();
      mishaps.push_back({answer.count});
    }
    if (waits) {
      progress() = {answer.count, std::move(mishaps)};
    } else if (!mishaps.empty()) {
      answer.findings = std::make_shared<Findings>(Findings{.mishaps = std::move(mishaps)});
    }
  }

  void operator()(const DeclareQueue& order) {
    answer.refusal = engine.declarations_.run(order, command);
    if (answer.refusal) return;
    Queue& queue = *engine.catalog_.find(order.name);
    engine.dispatcher_.note_use(queue);
    answer.count = count_waiting(queue);
    answer.consumers = queue.consumers.size();
  }
  void operator()(const DeclareExchange& order) {
    answer.refusal = engine.declarations_.run(order);
  }
  void operator()(const DeleteExchange& order) { answer.refusal = engine.declarations_.run(order); }
  void operator()(const Bind& order) { answer.refusal = engine.declarations_.run(order, command); }

  void operator()(const DeleteQueue& order) {
    Queue* queue = engine.catalog_.find(order.name);
    answer.refusal = check_control(queue, command, "delete a queue");
    if (answer.refusal || queue == nullptr || find_unless_twin(order.name) == nullptr) return;
    answer.count = count_waiting(*queue);
    const bool in_use = order.if_unused && !queue->consumers.empty();
    if (in_use || (order.if_empty && answer.count > 0)) {
      answer.refusal = {ErrorCode::kConflict, fmt::format("the queue {} is {}", queue->name,
                                                          in_use ? "in use" : "not empty")};
      return;
    }
    drop(order.name);
  }

  // Its dead letters leave first, and it may have been abandoned.
  void drop(std::string_view name) {
    engine.follow_up();
    if (Queue* queue = engine.catalog_.find(name)) engine.drop(*queue);
  }

  // A step in each group, with the client's later commands behind it.
  void purge_in_turn(const Purge& order) {
    answer.refusal = check_control(engine.catalog_.find(order.name), command, "purge a queue");
    Queue* queue = answer.refusal ? nullptr : find(order.name);
    if (queue == nullptr) return;
    if (!task.progress) {
      engine.dispatcher_.serve(*queue);
      progress() = {
          .vault = queue->vault, .queue = queue->id, .before = queue->vault->jobs().mark()};
    } else if (task.progress->vault != queue->vault || task.progress->queue != queue->id) {
      answer.refusal = no_queue(order.name);
      return;
    }
    JobStore& jobs = queue->vault->jobs();
    const std::size_t purged = jobs.purge(queue->id, progress().before, Chores::kJobsPerStep);
    engine.dispatcher_.note_removal(*queue);
    answer.count = progress().count += purged;
    waits = purged > 0 && jobs.counts(queue->id, engine.now_).held < jobs.size(queue->id);
  }

  void operator()(const Get& order) {
    if (Queue* queue = find_to_use(order.name)) {
      answer = engine.dispatcher_.get(command.client, *queue, order);
      answer.ticket = command.ticket;
    }
  }
  void operator()(const SettleMany& order) {
    engine.dispatcher_.settle(command.client, order);
    answer.survives_rollback = true;
  }
  void operator()(const SetPrefetch& order) {
    answer.refusal = engine.dispatcher_.set_prefetch(command.client, order);
    answer.survives_rollback = true;
  }
  void operator()(const CloseChannel& order) {
    engine.dispatcher_.close_channel(command.client, order);
    answer.survives_rollback = true;
  }

  void operator()(const Declare& order) {
    answer.refusal = engine.catalog_.declare(order, command.client);
  }
  void operator()(const Keep& order) { answer.refusal = engine.catalog_.keep(order, engine.now_); }
  void operator()(const Forget& order) {
    answer.refusal = engine.catalog_.forget(order.pattern, engine.now_);
  }
  void operator()(const Settle& order) {
    answer.refusal = engine.dispatcher_.settle(command.client, order);
  }

  void operator()(const Unbind& order) {
    if (Queue* queue = find(order.name))
      answer.refusal = engine.catalog_.unbind(*queue, order.pattern);
  }
  void operator()(const Drop& order) {
    if (Queue* queue = find_unless_twin(order.name)) engine.drop(*queue);
  }
  void operator()(const Purge& order) {
    if (order.heeds_owner) {
      purge_in_turn(order);
      return;
    }
    if (Queue* queue = find(order.name)) engine.chores_.purge(command, *queue);
    answers_later = !answer.refusal;
  }
  void operator()(const Redrive& order) {
    Queue* queue = find_unless_twin(order.name);
    if (queue != nullptr && queue->plain) {
      answer.refusal = {ErrorCode::kConflict,
                        fmt::format("the queue {} keeps no dead letters of its own", queue->name)};
    } else if (queue != nullptr) {
      engine.chores_.redrive(command, *queue);
    }
    answers_later = !answer.refusal;
  }
  void operator()(const ReadBackup& order) {
    answer.refusal = engine.chores_.read_backup(command, order.from_start);
    answers_later = !answer.refusal;
  }

  void operator()(const Peek& order) {
    Queue* queue = find(order.name);
    if (queue == nullptr) return;
    auto findings = std::make_shared<Findings>();
    findings->jobs = queue->vault->jobs().peek(
        queue->id, {order.count.value_or(kPeekCount), kPeekBytes}, engine.now_);
    for (Job& job : findings->jobs) {
      job.content = with_reason(job);
      engine.bytes_read_ += job.content.size();
    }
    answer.findings = std::move(findings);
  }
  void operator()(const ListQueues& /*order*/) { answer.findings = engine.list(); }

  void operator()(const Consume& order) {
    if (Queue* queue = find_to_use(order.name)) {
      answer.refusal = engine.dispatcher_.consume(command.client, *queue, order);
    }
    answer.survives_rollback = true;
  }
  void operator()(const Cancel& order) {
    Queue* queue = engine.catalog_.find(order.name);
    answer.refusal = queue == nullptr
                         ? no_queue(order.name)
                         : engine.dispatcher_.cancel(command.client, *queue, order.tag);
    answer.survives_rollback = true;
  }
  void operator()(const Barrier& /*order*/) { answer.survives_rollback = true; }

  void operator()(const Refused& order) { answer.refusal = order.error; }
  void operator()(const Abandon& /*order*/) { engine.waits_.leave(command.client); }
  void operator()(const Restrict& order) { engine.dispatcher_.restrict(command.client, order); }

  void operator()(const StartReplay& order) {
    engine.follower_.wake();  // So that it begins with what has been confirmed on other brokers.
    engine.follower_.catch_up();
    answer.refusal = engine.replays_.open(command.client, order, engine.catalog_);
    if (!answer.refusal) answer.count = engine.disk_.history().newest();
  }
  void operator()(const ContinueReplay& order) {
    engine.bytes_read_ += engine.replays_.advance(command.client, order.replay, SIZE_MAX);
  }
  void operator()(const StopReplay& order) { engine.replays_.stop(command.client, order.replay); }
  void operator()(const Drained& order) { engine.dispatcher_.drained(command.client, order.bytes); }
  void operator()(const Paused& order) {
    engine.dispatcher_.set_paused(command.client, order.paused);
  }

  void operator()(const Leave& order) {
    engine.replays_.leave(command.client);
    engine.chores_.leave(command.client);
    engine.waits_.leave(command.client);
    engine.dispatcher_.leave(command.client, order);
    engine.follow_up();
    for (Queue* queue : engine.catalog_.temporaries_of(command.client)) engine.drop(*queue);
  }
};

void Engine::run(Task& task) {
  Command& command = task.command;
  Runner runner{*this, task};
  Answer& answer = runner.answer;
  if (task.progress && task.progress->answer) {
    events_.push_back({command.client, std::move(*task.progress->answer)});
    return;
  }
  answer.refusal = check(command.order);
  const bool is_shared = disk_.sharing() != nullptr && concerns_others(command.order);
  if (!answer.refusal && is_shared) answer.refusal = prepare_shared_change();
  if (!answer.refusal) std::visit(runner, command.order);
  if (answer.refusal && catalog_.is_blind() && is_about_a_name(answer.refusal->code)) {
    answer.refusal = store_is_away();
  }
  // A worker's ack may be right behind a result that has gone nowhere.
  if (answer.refusal && !runner.waits && answer.refusal->code != ErrorCode::kStorage &&
      answer.refusal->code != ErrorCode::kLimit) {
    if (const auto* send = std::get_if<Send>(&command.order)) {
      dispatcher_.forfeit(command.client, send->channel);
    }
  }
  if (is_shared && !answer.refusal && command.ticket != 0) {
    hold_back(task, std::move(answer));
    return;
  }
  if (runner.waits) {
    waits_.start(std::move(task), runner.shortage, answer.refusal ? answer.refusal->text : "");
  } else if (command.ticket != 0 && !runner.answers_later) {
    events_.push_back({command.client, std::move(answer)});
  }
}

}  // namespace holler::queue
