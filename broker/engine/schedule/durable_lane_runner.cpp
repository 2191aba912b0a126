#include "broker/engine/schedule/durable_lane_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace holler::engine {
namespace {

constexpr std::size_t kHealthyRoom = 64 * core::kKiB;
constexpr Duration kBackoffAfterError = std::chrono::seconds(1);

}  // namespace

DurableLaneRunner::DurableLaneRunner(const Parts& parts)
    : parts_(parts), next_tidy_(parts.lane.now + Lane::kTidyInterval) {}

void DurableLaneRunner::run() {
  is_running_ = true;
  try {
    run_group();
    commit();
  } catch (const StoreError& error) {
    recover(error);
  }
  parts_.listings.end_durable_group();
  parts_.memory_runner.put_back(parts_.tasks.finish(std::exchange(started_, 0)));
  finished_ = 0;
  // The memory lane leaves the waits of busy clients alone, and those may be free now.
  parts_.blocked.check_soon(parts_.memory);
  is_running_ = false;
}

void DurableLaneRunner::run_group() {
  Lane& lane = parts_.lane;
  const bool is_backing_off = lane.now < backoff_until_;
  parts_.shared_store.poll();
  parts_.backups.step();
  parts_.tasks.push_front(parts_.blocked.resume(lane, [](ClientId) { return true; }));
  if (!is_backing_off) {
    for (Submission& retry : parts_.resubmissions.take_due())
      parts_.memory_runner.submit(std::move(retry));
  }
  parts_.commands
      .run_side_effects();  // Dead letters from the memory lane came before these commands.
  run_commands();
  parts_.listings.answer_in_durable_group();
  parts_.replays.send_waiting();
  if (!is_backing_off) {
    parts_.settler.enforce_deadlines(lane,
                                     [this] { return parts_.memory_runner.pending_settlements(); });
    parts_.dispatcher.dispatch(lane);
    parts_.dead_letters.retry_stuck(lane);
    parts_.commands.run_side_effects();
    if (lane.now >= next_tidy_) tidy();
  }
  parts_.feed.read();
}

void DurableLaneRunner::run_commands() {
  Lane& lane = parts_.lane;
  std::deque<Task>& tasks = parts_.tasks.tasks();
  parts_.shared_store.prefetch_ids(tasks);
  // Those that arrive meanwhile are for the next group.
  const std::size_t count = std::min(tasks.size(), Lane::kMaxCommands);
  while (started_ < count && !lane.work.is_enough()) {
    Task& task = tasks[started_++];
    parts_.pending_rights.apply_to(task);
    if (parts_.blocked.queue_if_blocked(task, lane)) {
      ++finished_;
      continue;
    }
    // Settlements of jobs in memory take effect after the commit, and other commands may look for
    // that.
    const bool is_behind_settlement =
        parts_.settler.has_deferred(task.submission.client) &&
        !is_one_of<Publish, Settle, Refused, UpdateRights, StopWaiting>(task.submission.command);
    if (is_behind_settlement || parts_.chooser.choose(task, lane) == LaneChooser::Choice::kMemory) {
      parts_.blocked.await_next_group(task, lane, parts_.memory);
    } else {
      parts_.commands.run(task);
    }
    ++finished_;
    parts_.commands.run_side_effects();
    // At once, so that a short replay is live before the next publish can trim it.
    if (const auto* replay = std::get_if<StartReplay>(&task.submission.command)) {
      parts_.replays.advance(task.submission.client, replay->replay, replay->first_chunk);
    }
  }
}

void DurableLaneRunner::tidy() {
  Lane& lane = parts_.lane;
  next_tidy_ = lane.now + Lane::kTidyInterval;
  if (!lane.store.is_open() && parts_.has_disk_appeared()) {
    const Refusal refusal = parts_.sync.open();
    if (refusal && std::exchange(logged_refusal_, refusal->text) != refusal->text)
      parts_.warn(refusal->text);
  }
  if (!lane.store.is_usable()) return;
  if (lane.store.call([&](store::Store& store) { return store.tidy(lane.now); }))
    next_tidy_ = lane.now;
  damaged_messages_ = lane.store.call([](store::Store& store) { return store.damaged_count(); });
}

void DurableLaneRunner::commit() {
  Lane& lane = parts_.lane;
  const bool has_room = !lane.store.is_usable() || lane.store.has_room(kHealthyRoom);
  if (lane.store.commit()) ++commits_;
  is_healthy_ = has_room && !lane.store.failure() && lane.now >= backoff_until_;

  parts_.sync.committed();
  parts_.catalog.exchanges().committed();
  parts_.workers.committed();
  parts_.dead_letters.committed(lane);
  parts_.blocked.committed(lane);
  parts_.resubmissions.committed();
  parts_.publish_runner.committed();
  // What the group has done to queues in memory takes effect only now.
  parts_.writer.committed();
  parts_.dead_letter_router.committed();
  parts_.settler.end_durable_group(/*is_committed=*/true);
}

void DurableLaneRunner::recover(const StoreError& error) {
  Lane& lane = parts_.lane;
  const bool is_unknown = error.kind() == StoreError::Kind::kUnknown;
  parts_.warn(fmt::format("storage failed: {}", error.what()));
  is_healthy_ = false;
  if (!lane.store.is_shared()) {
    backoff_until_ = lane.now + kBackoffAfterError;
    next_tidy_ = lane.now +
                 10 * kBackoffAfterError;  // If that is what fails, jobs must still get their turn.
  }
  refuse_group({ErrorCode::kStorage,
                fmt::format("{}; {}", error.what(),
                            is_unknown ? "the outcome is unknown" : "nothing was changed")});

  parts_.resubmissions.roll_back();
  parts_.publish_runner.roll_back();
  parts_.writer.roll_back();
  parts_.dead_letter_router.roll_back();
  parts_.dead_letters.undo(lane);
  parts_.settler.end_durable_group(/*is_committed=*/false);
  parts_.workers.undo_deliveries();

  roll_back_store(error);
  const bool is_lost =
      !lane.store.is_usable() && !lane.store.is_shared();  // A shared store comes back.
  if (is_lost && lane.store.changes().has_removals())
    parts_.catalog.set_state(Catalog::State::kInDoubt);
  for (Queue* queue : parts_.catalog.all()) {
    if (!queue->is_durable()) continue;
    parts_.workers.set_wants_idle_worker(*queue, false);
    if (is_lost) parts_.workers.end_consumers(*queue, {.lost = true});
  }
  lane.store.forget_catalog_changes();
  const auto find_queue = [this](QueueId id) { return parts_.catalog.find_durable(id); };
  parts_.workers.restore_holds(find_queue);
  parts_.dead_letters.restore(find_queue);
}

// The group is undone, so no client may hear of what it did.
void DurableLaneRunner::refuse_group(const Error& refusal) {
  Events& events = parts_.lane.events;
  std::erase_if(events, [](const Event& event) {
    return std::holds_alternative<JobDelivery>(event.body) ||
           std::holds_alternative<LiveMessage>(event.body) ||
           std::holds_alternative<FeedMessages>(event.body);
  });
  for (Event& event : events) {
    if (auto* replay = std::get_if<ReplayChunk>(&event.body))
      replay->chunk = {.gap = true, .caught_up = true};
    auto* answer = std::get_if<Answer>(&event.body);
    // One that was refused partway has lost what it counts.
    if (answer != nullptr && !answer->survives_rollback && (!answer->refusal || answer->count > 0))
      undo(*answer, refusal);
  }
  if (started_ > finished_) {
    Task& interrupted = parts_.tasks.tasks()[finished_];
    Answer answer = interrupted.refused(refusal);
    undo(answer, refusal);
    if (answer.command_id != 0)
      events.push_back({interrupted.submission.client, std::move(answer)});
  }
  parts_.blocked.roll_back(refusal);
  parts_.replays.roll_back();
  parts_.backups.fail(refusal);
}

void DurableLaneRunner::roll_back_store(const StoreError& error) {
  BufferedStore& store = parts_.lane.store;
  const auto turn_off = [&](const StoreError& cause) {
    store.set_failure(
        Error{ErrorCode::kStorage,
              fmt::format("storage is off until the broker is restarted: {}", cause.what())});
  };
  store.set_syncing(false);
  if (store.is_shared()) {
    parts_.shared_store.disconnect(error);
  } else if (error.kind() == StoreError::Kind::kUnknown) {
    turn_off(error);
  }
  try {
    store.roll_back();
    parts_.sync.roll_back();
  } catch (const StoreError& again) {
    turn_off(again);
    store.set_syncing(false);
    parts_.sync.roll_back();
  }
}

Time DurableLaneRunner::next_run() const {
  const Lane& lane = parts_.lane;
  if (!parts_.tasks.empty() || !lane.events.empty() || parts_.backups.is_busy() ||
      parts_.listings.wants_durable_group() || lane.store.changes().any()) {
    return lane.now;
  }
  const bool has_work = !parts_.resubmissions.due().empty() ||
                        parts_.dead_letters.has_pending(lane) || parts_.auto_delete.has_due(lane);
  const Time after_backoff = has_work
                                 ? lane.now
                                 : std::min({lane.schedule.next_run(lane.now),
                                             std::as_const(parts_.workers).next_deadline(lane),
                                             parts_.dead_letters.next_retry(lane), next_tidy_});
  return std::min({parts_.blocked.next_run(lane), lane.output.next_run(), parts_.feed.next_run(),
                   std::max(backoff_until_, after_backoff)});
}

void DurableLaneRunner::shift_timers(Duration step) {
  next_tidy_ += step;
  backoff_until_ += step;
}

}  // namespace holler::engine
