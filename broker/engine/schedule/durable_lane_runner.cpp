#include "broker/engine/schedule/durable_lane_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace holler::engine {
namespace {

constexpr std::size_t kHealthyRoom = 64 * core::kKiB;
constexpr Duration kRestAfterError = std::chrono::seconds(1);

}  // namespace

DurableLaneRunner::DurableLaneRunner(const Parts& parts)
    : with_(parts), next_tidy_(parts.lane.now + Lane::kTidyInterval) {}

void DurableLaneRunner::run() {
  is_running_ = true;
  try {
    run_group();
    commit();
  } catch (const StoreError& error) {
    recover(error);
  }
  with_.listings.end_durable_group();
  with_.memory_runner.put_back(with_.tasks.finish(std::exchange(started_, 0)));
  finished_ = 0;
  // The memory lane leaves the waits of busy clients alone, and those may be free now.
  with_.blocked.check_soon(with_.memory);
  is_running_ = false;
}

void DurableLaneRunner::run_group() {
  Lane& lane = with_.lane;
  const bool is_resting = lane.now < resting_until_;
  with_.shared_store.poll();
  with_.backups.step();
  with_.tasks.push_front(with_.blocked.resume(lane, [](ClientId) { return true; }));
  if (!is_resting) {
    for (Submission& retry : with_.retries.take_due()) with_.memory_runner.submit(std::move(retry));
  }
  with_.commands.follow_up();  // Dead letters from the memory lane came before these commands.
  run_commands();
  with_.listings.answer_in_durable_group();
  with_.replays.send_waiting();
  if (!is_resting) {
    with_.settler.enforce_deadlines(lane,
                                    [this] { return with_.memory_runner.pending_settlements(); });
    with_.dispatcher.dispatch(lane);
    with_.dead_letters.retry_stuck(lane);
    with_.commands.follow_up();
    if (lane.now >= next_tidy_) tidy();
  }
  with_.feed.read();
}

void DurableLaneRunner::run_commands() {
  Lane& lane = with_.lane;
  std::deque<Task>& tasks = with_.tasks.tasks();
  with_.shared_store.prefetch_ids(tasks);
  // Those that arrive meanwhile are for the next group.
  const std::size_t count = std::min(tasks.size(), Lane::kMaxCommands);
  while (started_ < count && !lane.work.is_enough()) {
    Task& task = tasks[started_++];
    with_.pending_rights.apply_to(task);
    if (with_.blocked.hold_up(task, lane)) {
      ++finished_;
      continue;
    }
    // Settlements of jobs in memory take effect after the commit, and other commands may look for
    // that.
    const bool is_behind_settlement =
        with_.settler.has_deferred(task.submission.client) &&
        !is_one_of<Publish, Settle, Refused, UpdateRights, StopWaiting>(task.submission.command);
    if (is_behind_settlement || with_.chooser.choose(task, lane) == LaneChooser::Choice::kMemory) {
      with_.blocked.await_next_group(task, lane, with_.memory);
    } else {
      with_.commands.run(task);
    }
    ++finished_;
    with_.commands.follow_up();
    // At once, so that a short replay is live before the next publish can trim it.
    if (const auto* replay = std::get_if<StartReplay>(&task.submission.command)) {
      with_.replays.advance(task.submission.client, replay->replay, replay->first_chunk);
    }
  }
}

void DurableLaneRunner::tidy() {
  Lane& lane = with_.lane;
  next_tidy_ = lane.now + Lane::kTidyInterval;
  if (!lane.store.is_open() && with_.has_disk_appeared()) {
    const Refusal refusal = with_.sync.open();
    if (refusal && std::exchange(logged_refusal_, refusal->text) != refusal->text)
      with_.warn(refusal->text);
  }
  if (!lane.store.is_usable()) return;
  if (lane.store.call([&](store::Store& store) { return store.tidy(lane.now); }))
    next_tidy_ = lane.now;
  damaged_messages_ = lane.store.call([](store::Store& store) { return store.damaged_count(); });
}

void DurableLaneRunner::commit() {
  Lane& lane = with_.lane;
  const bool has_room = !lane.store.is_usable() || lane.store.has_room(kHealthyRoom);
  if (lane.store.commit()) ++commits_;
  is_healthy_ = has_room && !lane.store.failure() && lane.now >= resting_until_;

  with_.sync.committed();
  with_.catalog.exchanges().committed();
  with_.workers.committed();
  with_.dead_letters.committed(lane);
  with_.blocked.committed(lane);
  with_.retries.committed();
  with_.publisher.committed();
  // What the group has done to queues in memory takes effect only now.
  with_.writer.committed();
  with_.dead_letter_router.committed();
  with_.settler.end_durable_group(/*is_committed=*/true);
}

void DurableLaneRunner::recover(const StoreError& error) {
  Lane& lane = with_.lane;
  const bool is_unknown = error.kind() == StoreError::Kind::kUnknown;
  with_.warn(fmt::format("storage failed: {}", error.what()));
  is_healthy_ = false;
  if (!lane.store.is_shared()) {
    resting_until_ = lane.now + kRestAfterError;
    next_tidy_ =
        lane.now + 10 * kRestAfterError;  // If that is what fails, jobs must still get their turn.
  }
  refuse_group({ErrorCode::kStorage,
                fmt::format("{}; {}", error.what(),
                            is_unknown ? "the outcome is unknown" : "nothing was changed")});

  with_.retries.roll_back();
  with_.publisher.roll_back();
  with_.writer.roll_back();
  with_.dead_letter_router.roll_back();
  with_.dead_letters.undo(lane);
  with_.settler.end_durable_group(/*is_committed=*/false);
  with_.workers.undo_deliveries();

  roll_back_store(error);
  const bool is_lost =
      !lane.store.is_usable() && !lane.store.is_shared();  // A shared store comes back.
  if (is_lost && lane.store.changes().has_removals())
    with_.catalog.set_state(Catalog::State::kInDoubt);
  for (Queue* queue : with_.catalog.all()) {
    if (!queue->is_durable()) continue;
    with_.workers.set_wants_idle_worker(*queue, false);
    if (is_lost) with_.workers.end_consumers(*queue, {.lost = true});
  }
  lane.store.forget_catalog_changes();
  const auto find_queue = [this](QueueId id) { return with_.catalog.find_durable(id); };
  with_.workers.restore_holds(find_queue);
  with_.dead_letters.restore(find_queue);
}

// The group is undone, so no client may hear of what it did.
void DurableLaneRunner::refuse_group(const Error& refusal) {
  Events& events = with_.lane.events;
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
    Task& interrupted = with_.tasks.tasks()[finished_];
    Answer answer = interrupted.refused(refusal);
    undo(answer, refusal);
    if (answer.ticket != 0) events.push_back({interrupted.submission.client, std::move(answer)});
  }
  with_.blocked.roll_back(refusal);
  with_.replays.roll_back();
  with_.backups.fail(refusal);
}

void DurableLaneRunner::roll_back_store(const StoreError& error) {
  BufferedStore& store = with_.lane.store;
  const auto turn_off = [&](const StoreError& cause) {
    store.set_failure(
        Error{ErrorCode::kStorage,
              fmt::format("storage is off until the broker is restarted: {}", cause.what())});
  };
  store.set_syncing(false);
  if (store.is_shared()) {
    with_.shared_store.disconnect(error);
  } else if (error.kind() == StoreError::Kind::kUnknown) {
    turn_off(error);
  }
  try {
    store.roll_back();
    with_.sync.roll_back();
  } catch (const StoreError& again) {
    turn_off(again);
    store.set_syncing(false);
    with_.sync.roll_back();
  }
}

Time DurableLaneRunner::next_run() const {
  const Lane& lane = with_.lane;
  if (!with_.tasks.empty() || !lane.events.empty() || with_.backups.is_busy() ||
      with_.listings.wants_durable_group() || lane.store.changes().any()) {
    return lane.now;
  }
  const bool has_work = !with_.retries.due().empty() || with_.dead_letters.has_pending(lane) ||
                        with_.auto_delete.has_due(lane);
  const Time after_rest = has_work ? lane.now
                                   : std::min({lane.schedule.next_run(lane.now),
                                               std::as_const(with_.workers).next_deadline(lane),
                                               with_.dead_letters.next_retry(lane), next_tidy_});
  return std::min({with_.blocked.next_run(lane), lane.output.next_run(), with_.feed.next_run(),
                   std::max(resting_until_, after_rest)});
}

void DurableLaneRunner::shift_timers(Duration step) {
  next_tidy_ += step;
  resting_until_ += step;
}

}  // namespace holler::engine
