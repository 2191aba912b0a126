#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/api/bounds.h"
#include "broker/engine/engine.h"

// The part of Engine that knows what each order means.
namespace holler::engine {
namespace {

using core::ErrorCode;

constexpr std::size_t kPeekBytes = 256 * core::kKiB;
constexpr std::size_t kPeekCount = 10;
constexpr std::size_t kJobsPerStep = 5000;  // Of a purge or a redrive.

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
  bool has_more_steps = false;
  bool needs_output = false;
  std::optional<Shortage> shortage;

  // If not, the command waits.
  bool may_send_output(bool is_small) {
    needs_output = !engine.output_.ask(OutputRoom::Use::kAnswers) &&
                   !(is_small && engine.output_.has_reserve());
    return !needs_output;
  }

  // Hands the task to the waits, if it is not finished and may wait.
  bool park() {
    BlockedClients& waits = engine.waits_;
    if (has_more_steps) {
      waits.await_next_group(task);
      return true;
    }
    if (!shortage && !needs_output) return false;
    if (auto refusal = waits.refusal_to_wait(command.client)) {
      answer.refusal = std::move(refusal);
      return false;
    }
    if (shortage && answer.refusal) {
      waits.await_room(task, *shortage, answer.refusal->text);
    } else {
      waits.await_output(task);
    }
    return true;
  }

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

  Queue* find_unless_locked(std::string_view name) {
    Queue* queue = find(name);
    if (queue != nullptr && is_locked_to(command, *queue)) answer.refusal = locked(*queue);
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
    return queue.vault->jobs().counts(queue.id, engine.now_).waiting + queue.stuck.count;
  }

  Queue* find_unless_twin(std::string_view name) {
    Queue* queue = find_unless_locked(name);
    if (queue == nullptr || queue->plain || queue->dead_letters != nullptr) return queue;
    answer.refusal = {ErrorCode::kConflict,
                      fmt::format("{} holds dead letters; name {} instead", name,
                                  name.substr(0, name.size() - kDeadSuffix.size()))};
    return nullptr;
  }

  void conclude(Intake::Outcome outcome, bool may_wait) {
    answer.refusal = std::move(outcome.refusal);
    has_more_steps = outcome.needs_next_group;
    if (!may_wait) return;
    shortage = outcome.shortage;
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
    if (order.is_transaction) {
      commit(order);
      return;
    }
    for (std::size_t at = answer.count; at < order.letters.size(); answer.count = ++at) {
      Send::Letter& letter = order.letters[at];
      Intake::Outcome outcome = engine.intake_.take(command, letter);
      if (!outcome.refusal) {
        if (outcome.takers == 0 && letter.mandatory) {
          progress().failures.push_back({at, std::move(letter.content), outcome.was_published});
        }
        continue;
      }
      conclude(std::move(outcome), /*may_wait=*/true);
      if (shortage || has_more_steps || answer.refusal->code != ErrorCode::kQueueFull) break;
      answer.refusal.reset();
      progress().failures.push_back({at});
    }
    if (shortage || has_more_steps || task.progress) progress().count = answer.count;
  }

  void commit(Send& order) {
    for (const SettleMany& settlement : order.settlements) {
      answer.refusal = engine.dispatcher_.check_held(command.client, settlement);
      if (answer.refusal) return;
    }
    conclude(engine.intake_.take_all(command, order, progress().failures),
             /*may_wait=*/true);
    if (answer.refusal) return;
    for (const SettleMany& settlement : order.settlements) {
      engine.dispatcher_.settle(command.client, settlement);
    }
    answer.count = progress().count = order.letters.size();
  }

  void operator()(const DeclareQueue& order) {
    answer.refusal = engine.declarations_.run(order, command);
    if (answer.refusal) return;
    Queue& queue = *engine.catalog_.find(order.name);
    if (queue.traits().exclusive)
      engine.dispatcher_.set_user(command.client, name_of(command.user));
    if (!order.passive) engine.dispatcher_.spare(queue);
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
    // A commit that failed may have dropped it here and not on disk.
    if (!answer.refusal && queue == nullptr) answer.refusal = engine.disk_.failure();
    if (answer.refusal || queue == nullptr || find_unless_twin(order.name) == nullptr) return;
    answer.count = count_waiting(*queue);
    const bool in_use = order.if_unused && !queue->consumers.empty();
    engine.follow_up();  // Its dead letters leave first, and it may have been abandoned.
    queue = engine.catalog_.find(order.name);
    if (queue == nullptr) return;
    const Counts counts = queue->vault->jobs().counts(queue->id, engine.now_);
    if (in_use || (order.if_empty && counts.waiting + counts.delayed + queue->stuck.count > 0)) {
      answer.refusal = {ErrorCode::kConflict, fmt::format("the queue {} is {}", queue->name,
                                                          in_use ? "in use" : "not empty")};
      return;
    }
    engine.drop(*queue);
  }

  // For a command that does a step in each group. False, with the answer refused, if its queue has
  // been replaced since the first.
  bool begin_step(Queue& queue) {
    if (!task.progress) {
      engine.dispatcher_.serve(queue);
      progress() = {.vault = queue.vault, .queue = queue.id, .before = queue.vault->jobs().mark()};
    } else if (task.progress->vault != queue.vault || task.progress->queue != queue.id) {
      answer.refusal = no_queue(queue.name);
    }
    return !answer.refusal;
  }

  void end_step(Queue& source, std::size_t count) {
    engine.dispatcher_.note_removal(source);
    answer.count = progress().count += count;
    has_more_steps = count > 0 && has_unheld_jobs(source);
  }

  bool has_unheld_jobs(const Queue& queue) const {
    JobStore& jobs = queue.vault->jobs();
    return jobs.counts(queue.id, engine.now_).held < jobs.size(queue.id);
  }

  void operator()(const Purge& order) {
    if (order.heeds_owner) {
      answer.refusal = check_control(engine.catalog_.find(order.name), command, "purge a queue");
    }
    Queue* queue = answer.refusal ? nullptr : find_unless_locked(order.name);
    if (queue == nullptr || !begin_step(*queue)) return;
    const std::size_t stuck = engine.dispatcher_.purge_stuck(*queue);
    end_step(*queue,
             stuck + queue->vault->jobs().purge(queue->id, progress().before, kJobsPerStep));
  }

  void operator()(const Redrive& order) {
    Queue* queue = find_unless_twin(order.name);
    if (queue != nullptr && queue->plain) {
      answer.refusal = {ErrorCode::kConflict,
                        fmt::format("the queue {} keeps no dead letters of its own", queue->name)};
    }
    if (queue == nullptr || answer.refusal || !begin_step(*queue)) return;
    queue->vault->take_turn();
    JobStore& jobs = queue->vault->jobs();
    const std::uint64_t max = queue->policy.max == 0 ? UINT64_MAX : queue->policy.max;
    const std::size_t room = max - std::min(max, jobs.size(queue->id));
    Queue& dead = *queue->dead_letters;
    if (room > 0) {
      end_step(dead, jobs.move(dead.id, progress().before, std::min(room, kJobsPerStep), queue->id,
                               engine.now_));
      engine.dispatcher_.note_removal(*queue);
    } else if (has_unheld_jobs(dead)) {
      answer.refusal = {ErrorCode::kQueueFull,
                        fmt::format("the queue {} is full; {} jobs were moved, and the rest are "
                                    "still in {}",
                                    queue->name, answer.count, dead.name)};
    }
  }

  void operator()(const Get& order) {
    Queue* queue = find_to_use(order.name);
    if (queue == nullptr || !may_send_output(/*is_small=*/true)) return;
    const bool only_small = !engine.output_.ask(OutputRoom::Use::kAnswers);
    std::optional<Answer> got = engine.dispatcher_.get(command.client, *queue, order, only_small);
    needs_output = !got && only_small && queue->has_large_head;
    has_more_steps = !got && !needs_output;
    if (got) answer = {command.ticket, std::move(got->refusal), got->count};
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
    engine.settle_undone(command.client);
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
    if (Queue* queue = find_unless_locked(order.name))
      answer.refusal = engine.catalog_.unbind(*queue, order.pattern);
  }
  void operator()(const Drop& order) {
    if (Queue* queue = find_unless_twin(order.name)) engine.drop(*queue);
  }
  void operator()(const ReadBackup& order) {
    answer.refusal = engine.backups_.read(command, order.from_start);
    answers_later = !answer.refusal;
  }

  void operator()(const Peek& order) {
    Queue* queue = find_unless_locked(order.name);
    if (queue == nullptr || !may_send_output(/*is_small=*/!has_unheld_jobs(*queue))) return;
    auto results = std::make_shared<Results>();
    results->jobs = queue->vault->jobs().peek(
        queue->id, {order.count.value_or(kPeekCount), kPeekBytes}, engine.now_);
    for (Job& job : results->jobs) {
      job.content = with_reason(job);
      engine.bytes_read_ += job.content.size();
      engine.output_.take(sizeof job + job.content.size());
    }
    answer.results = std::move(results);
  }
  void operator()(const ListQueues& /*order*/) {
    if (may_send_output(/*is_small=*/true)) answer.results = engine.list(command);
  }

  void operator()(const Consume& order) {
    if (Queue* queue = find_to_use(order.name)) {
      answer.refusal = engine.dispatcher_.consume(command.client, *queue, order);
      engine.dispatcher_.set_user(command.client, name_of(command.user));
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
  void operator()(const Abandon& order) { engine.waits_.abandon(command.client, order); }
  // The command has the latest of the client's users.
  void operator()(const Restrict& /*order*/) {
    const core::ClientId client = command.client;
    if (--engine.new_rights_.at(client).orders == 0) engine.new_rights_.erase(client);
    engine.waits_.restrict(client, command.user);
    engine.dispatcher_.update_user(client, name_of(command.user));
    if (command.user == nullptr) return;
    engine.dispatcher_.restrict(client, command.user->rights);
    engine.replays_.restrict(client, command.user->rights);
    if (auto refusal = engine.permit_(*command.user, ReadBackup())) {
      engine.backups_.end(client, *refusal);
    }
    for (Queue* queue : engine.catalog_.temporaries_of(client)) {
      if (queue->traits().exclusive &&
          engine.declarations_.restrict(*queue, command.user->rights)) {
        engine.dispatcher_.end_consumers(*queue, {.denied = true});
        engine.unbound_[client] = command.user;
      }
    }
  }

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
    engine.backups_.end(command.client, {ErrorCode::kStorage, "the reader left"});
    engine.waits_.forget(command.client);
    engine.settle_undone(command.client);
    engine.dispatcher_.leave(command.client, order);
    engine.follow_up();
    for (Queue* queue : engine.catalog_.temporaries_of(command.client)) engine.drop(*queue);
  }
};

void Engine::run(Task& task) {
  Command& command = task.command;
  if (task.progress && task.progress->answer) {
    events_.push_back({command.client, std::move(*task.progress->answer)});
    return;
  }
  const bool is_shared = disk_.sharing() != nullptr && concerns_others(command.order);
  if (is_shared && waits_.join(task)) return;
  Runner runner{*this, task};
  Answer& answer = runner.answer;
  if (task.progress) answer.count = task.progress->count;
  answer.refusal = check(command.order);
  if (!answer.refusal && task.has_new_rights && command.user != nullptr) {
    answer.refusal = permit_(*command.user, command.order);
  }
  if (!answer.refusal && is_shared) answer.refusal = prepare_shared_change();
  if (!answer.refusal) std::visit(runner, command.order);
  if (runner.park()) return;

  if (answer.refusal && catalog_.is_blind() && is_about_a_name(answer.refusal->code)) {
    answer.refusal = disk_.failure().value_or(store_is_away());
  }
  // A worker's ack may be right behind a result that has gone nowhere.
  if (answer.refusal && answer.refusal->code != ErrorCode::kStorage &&
      answer.refusal->code != ErrorCode::kLimit) {
    if (const auto* send = std::get_if<Send>(&command.order)) {
      dispatcher_.forfeit(command.client, send->channel);
    }
  }
  if (task.progress) answer = task.take_answer(std::move(answer.refusal));
  if (command.ticket == 0 || runner.answers_later) return;
  if (is_shared && !answer.refusal) {
    hold_back(task, std::move(answer));
  } else {
    events_.push_back({command.client, std::move(answer)});
  }
}

}  // namespace holler::engine
