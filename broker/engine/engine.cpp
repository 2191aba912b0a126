#include "broker/engine/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/api/bounds.h"

namespace holler::engine {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kLargestGroup = 20'000;
constexpr std::size_t kMostBytesRead = 16 * core::kMiB;
constexpr std::size_t kHealthyRoom = 64 * core::kKiB;
constexpr Duration kTidyInterval = std::chrono::seconds(1);
constexpr Duration kRest = std::chrono::seconds(1);

}  // namespace

Engine::Engine(Setup setup, Time now)
    : now_(now),
      warn_(std::move(setup.warn)),
      permit_(std::move(setup.permit)),
      find_user_(std::move(setup.find_user)),
      has_disk_appeared_(std::move(setup.has_disk_appeared)),
      output_(std::move(setup.output_room), std::move(setup.small_output_room), now_),
      disk_(std::move(setup.open_disk), now_),
      memory_(std::move(setup.open_memory), now_),
      catalog_(disk_, memory_, events_, setup.caps, setup.memory_limit),
      declarations_(catalog_, disk_, memory_, find_user_),
      dispatcher_(events_, output_, now_, setup.window, setup.caps),
      intake_({catalog_, dispatcher_, disk_, memory_, events_, now_, warn_}, setup.read_fields,
              setup.memory_limit, find_user_, std::move(setup.are_backlogs_full)),
      replays_(disk_, events_, output_, now_, setup.window),
      backups_(catalog_, disk_, events_, output_),
      waits_(events_, output_, now_, setup.memory_limit),
      next_tidy_(now + kTidyInterval) {
  if (!setup.disk_exists) return;
  if (const Refusal refusal = disk_.open())
    throw StoreError(StoreError::Kind::kUndone, refusal->text);
  if (SharedStore* sharing = disk_.sharing()) {
    sharing->listen(std::move(setup.wake));
    disk_.give_up(store_is_away());  // Until the first check-in.
  }
  dispatcher_.reload(catalog_);
}

void Engine::submit(Command command) {
  if (const auto* order = std::get_if<Restrict>(&command.order)) {
    NewRights& rights = new_rights_[command.client];
    rights = {order->user, rights.orders + 1};
  }
  waiting_.push_back({std::move(command)});
}

void Engine::reload_rights() {
  if (!find_user_) return;
  for (const auto& users : {dispatcher_.users(), waits_.users()}) {
    for (const auto& [client, name] : users) {
      restrict_first(client, current_user(find_user_, name));
    }
  }
}

void Engine::restrict_first(core::ClientId client, std::shared_ptr<const core::User> user) {
  submit({client, 0, Restrict{std::move(user)}});
  waiting_.push_front(std::move(waiting_.back()));
  waiting_.pop_back();
}

Time Engine::next_run() const {
  if (!waiting_.empty() || !events_.empty() || backups_.is_busy()) return now_;
  const Time look = std::min(waits_.next_look(), output_.next_look());
  if (const auto wait = follower_.time_to_news()) return std::min(look, now_ + *wait);
  if (!retries_.empty()) return std::min(look, resting_until_);
  return std::min(look, std::max(resting_until_, std::min(dispatcher_.next_alarm(), next_tidy_)));
}

void Engine::shift_clock(Duration step) {
  for (Time* time : {&now_, &next_tidy_, &resting_until_, &next_round_}) *time += step;
  waits_.shift_timers(step);
  dispatcher_.shift_timers(step, catalog_);
}

Events Engine::run(Time now) {
  now_ = now;
  started_ = finished_ = bytes_read_ = 0;
  output_.begin_group();
  bool has_room = false;
  try {
    if (disk_.sharing() != nullptr) check_in();
    backups_.step();
    waits_.resume(waiting_);
    if (now_ >= resting_until_) {
      for (Command& command : std::exchange(retries_, {})) submit(std::move(command));
    }
    run_commands();
    replays_.catch_up(kMostBytesRead - std::min(kMostBytesRead, bytes_read_));
    if (now_ >= resting_until_) {
      dispatcher_.dispatch([this](core::ClientId id) { return waits_.holds_settlements_of(id); });
      follow_up();
      if (now_ >= next_tidy_) tidy();
    }
    follower_.catch_up();
    has_room = !disk_.is_usable() || disk_.has_room(kHealthyRoom);
    // Memory last, because its commit cannot fail for want of a disk.
    if (memory_.is_open()) memory_.store();
    if (disk_.commit()) ++status_.commits;
    memory_.commit();
    catalog_.committed();
    dispatcher_.committed();
    waits_.committed();
    reaped_.clear();
    unbound_.clear();
  } catch (const StoreError& error) {
    recover(error);
  }
  status_.output_bytes = output_.taken() + intake_.live_bytes();
  intake_.end_group();
  follower_.end_group();
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(started_));
  // A rollback has brought back the bindings that these had lost.
  for (auto& [client, user] : std::exchange(unbound_, {})) {
    if (!new_rights_.contains(client)) restrict_first(client, std::move(user));
  }

  status_.healthy = has_room && !disk_.failure() && now_ >= resting_until_;
  status_.queues = catalog_.size();
  status_.jobs_held = dispatcher_.held_count();
  return std::exchange(events_, {});
}

void Engine::run_commands() {
  events_.reserve(std::min(waiting_.size(), kLargestGroup));
  if (disk_.sharing() != nullptr && disk_.is_usable()) expect_ids();
  while (started_ < std::min(waiting_.size(), kLargestGroup) && bytes_read_ < kMostBytesRead) {
    Task& task = waiting_[started_++];
    const Command& command = task.command;
    if (const auto rights = new_rights_.find(command.client); rights != new_rights_.end()) {
      task.command.user = rights->second.user;
      task.has_new_rights = true;
    }
    if (waits_.hold_up(task)) {
      ++finished_;
      continue;
    }
    run(task);
    ++finished_;
    follow_up();
    // At once, so that a short replay is live before the next publish can trim it.
    if (const auto* order = std::get_if<StartReplay>(&command.order)) {
      bytes_read_ += replays_.advance(command.client, order->replay, order->first_chunk);
    }
  }
}

void Engine::follow_up() {
  if (!dispatcher_.has_leftovers()) return;
  for (const std::string& warning : intake_.bury()) warn_(warning);
  for (Queue* queue : dispatcher_.take_abandoned()) {
    // Only a migrated queue can ask for this. It may be in use elsewhere.
    if (queue->vault->sharing() != nullptr) continue;
    reaped_.push_back({queue->owner, 0, DeleteQueue{queue->name, /*if_unused=*/true}});
    drop(*queue);
  }
}

void Engine::settle_undone(core::ClientId client) {
  for (const Command& retry : retries_) {
    const auto* order = std::get_if<SettleMany>(&retry.order);
    if (order != nullptr && retry.client == client) dispatcher_.settle(client, *order);
  }
}

void Engine::tidy() {
  next_tidy_ = now_ + kTidyInterval;
  if (!disk_.is_open() && has_disk_appeared_()) {
    const Refusal refusal = catalog_.open_disk();
    if (refusal && std::exchange(absence_, refusal->text) != refusal->text) warn_(refusal->text);
  }
  // Ungranted queues may have taken the room that a blocked publisher waits for.
  if (const std::size_t bytes = waits_.most_wanted_of(memory_); bytes > 0) intake_.make_room(bytes);
  for (BufferedStore* vault : {&disk_, &memory_}) {
    if (vault->is_usable() && vault->store().tidy(now_)) next_tidy_ = now_;
  }
  if (disk_.is_usable()) status_.damaged_messages = disk_.store().damaged_count();
}

void Engine::drop(Queue& queue) {
  dispatcher_.forget(queue);
  if (queue.dead_letters != nullptr) dispatcher_.forget(*queue.dead_letters);
  catalog_.drop(queue);
}

std::shared_ptr<Results> Engine::list(const Command& command) {
  auto results = std::make_shared<Results>();
  results->rules = catalog_.rules();
  for (const Queue* queue : catalog_.all()) {
    if (is_locked_to(command, *queue)) continue;
    QueueSummary summary{queue->name, queue->policy, queue->lifetime, queue->patterns};
    summary.policy.max = queue->traits().max_length.value_or(summary.policy.max);
    summary.policy.ttl = queue->traits().message_ttl.value_or(summary.policy.ttl);
    summary.consumers = queue->consumers.size();
    const std::optional<BufferedStore::Census> census = queue->vault->census(queue->id);
    summary.has_counts = census.has_value();
    if (census) {
      summary.counts = census->counts;
      const std::uint64_t stuck = std::min<std::uint64_t>(queue->stuck.count, summary.counts.held);
      summary.counts.held -= stuck;
      summary.counts.delayed += stuck;
      // The clock may have been set back.
      summary.oldest_age = std::max(now_ - census->oldest.value_or(now_), Duration(0));
    }
    results->queues.push_back(std::move(summary));
    bytes_read_ += core::kKiB;
    output_.take(core::kKiB);
  }
  return results;
}

// The group is undone, so nothing that it did may be heard of.
void Engine::refuse_group(const Error& refusal) {
  for (Event& event : std::exchange(events_, {})) {
    if (auto* answer = std::get_if<Answer>(&event.news)) {
      // One that was refused partway has lost what it counts.
      const bool did_something = !answer->refusal || answer->count > 0;
      if (!answer->survives_rollback && did_something) undo(*answer, refusal);
    } else if (auto* replayed = std::get_if<Replayed>(&event.news)) {
      replayed->chunk = {.gap = true, .caught_up = true};
    } else if (!std::holds_alternative<ConsumerEnded>(event.news) &&
               !std::holds_alternative<Blocked>(event.news)) {
      continue;
    }
    events_.push_back(std::move(event));
  }
  for (std::size_t at = 0; at < started_; ++at) {
    const Command& command = waiting_[at].command;
    if (at >= finished_ && command.ticket != 0) {
      Answer answer = waiting_[at].take_answer(std::nullopt);
      undo(answer, refusal);
      events_.push_back({command.client, std::move(answer)});
    }
    // Its jobs and temporary queues are back.
    if (std::holds_alternative<Leave>(command.order)) submit(command);
    if (std::holds_alternative<SettleMany>(command.order) ||
        std::holds_alternative<CloseChannel>(command.order)) {
      retries_.push_back({command.client, 0, command.order});
    }
  }
  for (Command& command : std::exchange(reaped_, {})) retries_.push_back(std::move(command));
  waits_.fail(refusal);
  replays_.abandon();
  backups_.fail(refusal);
}

void Engine::recover(const StoreError& error) {
  const bool unknown = error.kind() == StoreError::Kind::kUnknown;
  const Error refusal{ErrorCode::kStorage,
                      fmt::format("{}; {}", error.what(),
                                  unknown ? "the outcome is unknown" : "nothing was changed")};
  warn_(fmt::format("storage failed: {}", error.what()));
  if (disk_.sharing() == nullptr) {
    resting_until_ = now_ + kRest;
    next_tidy_ = now_ + 10 * kRest;  // If that is what fails, jobs must still get their turn.
  }

  refuse_group(refusal);
  if (disk_.sharing() != nullptr) intake_.doubt_ids();

  const auto give_up = [&](const StoreError& cause) {
    disk_.give_up({ErrorCode::kStorage,
                   fmt::format("storage is off until the broker is restarted: {}", cause.what())});
  };
  if (SharedStore* sharing = disk_.sharing()) {
    // Its holds end with the session, so it does not matter which of them were committed.
    absence_ = error.what();
    sharing->leave();
    disk_.set_following(false);
    disk_.roll_back();
    disk_.give_up(store_is_away());
  } else if (unknown) {
    give_up(error);
  }
  memory_.roll_back();
  try {
    disk_.roll_back();
    if (disk_.is_usable()) {  // If these fail, so would the reload.
      disk_.jobs().queues();
      disk_.jobs().definitions();
    }
  } catch (const StoreError& again) {
    give_up(again);
  }
  dispatcher_.reload(catalog_);
}

}  // namespace holler::engine
