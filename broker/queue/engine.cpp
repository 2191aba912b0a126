#include "broker/queue/engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/queue/bounds.h"

namespace holler::queue {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kLargestGroup = 20'000;
constexpr std::size_t kMostBytesRead = 16 * core::kMiB;
constexpr std::size_t kPeekBytes = 256 * core::kKiB;
constexpr std::size_t kHealthyRoom = 64 * core::kKiB;
constexpr std::size_t kPeekCount = 10;
constexpr Duration kTidyInterval = std::chrono::seconds(1);
constexpr Duration kRest = std::chrono::seconds(1);

}  // namespace

// Runs one command, and fills in its answer.
struct Engine::Runner {
  Engine& engine;
  const Command& command;
  Answer answer{command.ticket};
  bool answers_later = false;

  // Null, with the answer refused, if there is no such queue or its disk has failed.
  Queue* find(std::string_view name) {
    Queue* queue = engine.catalog_.find(name);
    answer.refusal = queue == nullptr ? no_queue(name) : queue->vault->failure();
    return answer.refusal ? nullptr : queue;
  }

  Queue* find_with_dead_letters(std::string_view name) {
    Queue* queue = find(name);
    if (queue == nullptr || queue->dead_letters != nullptr) return queue;
    answer.refusal = {ErrorCode::kConflict,
                      fmt::format("{} holds dead letters; name {} instead", name,
                                  name.substr(0, name.size() - kDeadSuffix.size()))};
    return nullptr;
  }

  void operator()(const Publish& order) {
    answer.refusal = engine.intake_.take(command.client, order);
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
    if (Queue* queue = find_with_dead_letters(order.name)) engine.drop(*queue);
  }
  void operator()(const Purge& order) {
    if (Queue* queue = find(order.name)) engine.chores_.purge(command, *queue);
    answers_later = !answer.refusal;
  }
  void operator()(const Redrive& order) {
    if (Queue* queue = find_with_dead_letters(order.name)) engine.chores_.redrive(command, *queue);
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
    if (Queue* queue = find(order.name)) {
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
  void operator()(const Restrict& order) { engine.dispatcher_.restrict(command.client, order); }

  void operator()(const StartReplay& order) {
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

  void operator()(const auto& /*order*/) {
    answer.refusal = {ErrorCode::kSyntax, "this broker has no exchanges"};
  }

  void operator()(const Leave& order) {
    engine.replays_.leave(command.client);
    engine.chores_.leave(command.client);
    engine.dispatcher_.leave(command.client, order);
    for (Queue* queue : engine.catalog_.temporaries_of(command.client)) engine.drop(*queue);
  }
};

Engine::Engine(Setup setup, Time now)
    : now_(now),
      warn_(std::move(setup.warn)),
      disk_(std::move(setup.open_disk), now_),
      memory_(std::move(setup.open_memory), now_),
      catalog_(disk_, memory_, events_, setup.caps),
      dispatcher_(events_, now_, setup.window, setup.caps),
      intake_(catalog_, dispatcher_, disk_, memory_, events_, now_),
      replays_(disk_, events_, now_, setup.window),
      chores_(catalog_, dispatcher_, disk_, events_, now_),
      next_tidy_(now + kTidyInterval) {
  if (!setup.disk_exists) return;
  if (const Refusal refusal = disk_.open())
    throw StoreError(StoreError::Kind::kUndone, refusal->text);
  dispatcher_.reload(catalog_);
}

Time Engine::next_run() const {
  if (!waiting_.empty() || !events_.empty() || !chores_.is_idle()) return now_;
  return std::max(resting_until_, std::min(dispatcher_.next_alarm(), next_tidy_));
}

Events Engine::run(Time now) {
  now_ = now;
  started_ = finished_ = bytes_read_ = 0;
  bool has_room = false;
  try {
    chores_.step_backup();
    run_commands();
    chores_.step();
    if (now_ >= resting_until_) {
      dispatcher_.dispatch();
      if (now_ >= next_tidy_) tidy();
    }
    has_room = !disk_.is_usable() || disk_.has_room(kHealthyRoom);
    // Memory last, because its commit cannot fail for want of a disk.
    if (memory_.is_open()) memory_.store();
    if (disk_.commit()) ++status_.commits;
    memory_.commit();
    catalog_.committed();
    dispatcher_.committed();
  } catch (const StoreError& error) {
    recover(error);
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(started_));

  status_.healthy = has_room && !disk_.failure() && now_ >= resting_until_;
  status_.queues = catalog_.size();
  status_.jobs_held = dispatcher_.held_count();
  return std::exchange(events_, {});
}

void Engine::run_commands() {
  events_.reserve(std::min(waiting_.size(), kLargestGroup));
  while (started_ < std::min(waiting_.size(), kLargestGroup) && bytes_read_ < kMostBytesRead) {
    const Command& command = waiting_[started_++];
    Runner runner{*this, command};
    runner.answer.refusal = check(command.order);
    if (!runner.answer.refusal) std::visit(runner, command.order);
    if (command.ticket != 0 && !runner.answers_later) {
      events_.push_back({command.client, std::move(runner.answer)});
    }
    ++finished_;
    // At once, so that a short replay is live before the next publish can trim it.
    if (const auto* order = std::get_if<StartReplay>(&command.order)) {
      bytes_read_ += replays_.advance(command.client, order->replay, order->first_chunk);
    }
  }
}

void Engine::tidy() {
  next_tidy_ = now_ + kTidyInterval;
  for (Vault* vault : {&disk_, &memory_}) {
    if (vault->is_usable() && vault->store().tidy(now_)) next_tidy_ = now_;
  }
  if (disk_.is_usable()) status_.damaged_messages = disk_.store().damaged_count();
}

void Engine::drop(Queue& queue) {
  dispatcher_.forget(queue);
  dispatcher_.forget(*queue.dead_letters);
  catalog_.drop(queue);
}

std::shared_ptr<Findings> Engine::list() {
  auto findings = std::make_shared<Findings>();
  findings->rules = catalog_.rules();
  for (const Queue* queue : catalog_.all()) {
    QueueSummary summary{queue->name, queue->policy, queue->lifetime, queue->patterns};
    summary.consumers = queue->consumers.size();
    if (queue->vault->is_usable()) {
      JobStore& jobs = queue->vault->jobs();
      summary.counts = jobs.counts(queue->id, now_);
      // The clock may have been set back since the last run.
      summary.oldest_age = std::max(now_ - jobs.oldest(queue->id).value_or(now_), Duration(0));
    }
    findings->queues.push_back(std::move(summary));
    bytes_read_ += core::kKiB;
  }
  return findings;
}

// The group is undone, so nothing that it did may be heard of.
void Engine::recover(const StoreError& error) {
  const bool unknown = error.kind() == StoreError::Kind::kUnknown;
  const Error refusal{ErrorCode::kStorage,
                      fmt::format("{}; {}", error.what(),
                                  unknown ? "the outcome is unknown" : "nothing was changed")};
  warn_(fmt::format("storage failed: {}", error.what()));
  resting_until_ = now_ + kRest;
  next_tidy_ = now_ + 10 * kRest;  // If that is what fails, jobs must still get their turn.

  for (Event& event : std::exchange(events_, {})) {
    if (auto* answer = std::get_if<Answer>(&event.news)) {
      if (!answer->survives_rollback && !answer->refusal) *answer = {answer->ticket, refusal};
    } else if (auto* replayed = std::get_if<Replayed>(&event.news)) {
      replayed->chunk = {.gap = true, .caught_up = true};
    } else if (!std::holds_alternative<ConsumerEnded>(event.news)) {
      continue;
    }
    events_.push_back(std::move(event));
  }
  for (std::size_t at = 0; at < started_; ++at) {
    const Command& command = waiting_[at];
    if (at >= finished_ && command.ticket != 0) {
      events_.push_back({command.client, Answer{command.ticket, refusal}});
    }
    // Its jobs and temporary queues are back.
    if (std::holds_alternative<Leave>(command.order)) waiting_.push_back(command);
  }
  replays_.abandon();
  chores_.fail(refusal);

  const auto give_up = [&](const StoreError& cause) {
    disk_.give_up({ErrorCode::kStorage,
                   fmt::format("storage is off until the broker is restarted: {}", cause.what())});
  };
  if (unknown) give_up(error);
  memory_.roll_back();
  try {
    disk_.roll_back();
    if (disk_.is_usable()) disk_.jobs().queues();  // If this fails, so would the reload.
  } catch (const StoreError& again) {
    give_up(again);
  }
  dispatcher_.reload(catalog_);
}

}  // namespace holler::queue
