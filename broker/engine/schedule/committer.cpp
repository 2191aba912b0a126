#include "broker/engine/schedule/committer.h"

#include <fmt/format.h>

namespace holler::engine {
namespace {

constexpr std::size_t kHealthyRoom = 64 * core::kKiB;
constexpr Duration kBackoffAfterError = std::chrono::seconds(1);

}  // namespace

void Committer::commit() {
  Lane& lane = parts_.lane;
  const bool has_room = !lane.store.is_usable() || lane.store.has_room(kHealthyRoom);
  if (lane.store.commit()) ++commits_;
  is_healthy_ = has_room && !lane.store.failure() && lane.now >= lane.backoff_until;

  parts_.sync.committed();
  parts_.catalog.committed();
  parts_.workers.committed();
  parts_.dead_letters.committed();
  parts_.blocked.committed(lane);
  parts_.tasks.committed();

  // What the group has done to queues in memory takes effect only now.
  parts_.writer.committed();
  parts_.dead_letter_router.committed();
  parts_.settler.end_durable_group(/*is_committed=*/true);
}

void Committer::roll_back(const StoreError& error) {
  Lane& lane = parts_.lane;
  const bool is_unknown = error.kind() == StoreError::Kind::kUnknown;
  parts_.warn(fmt::format("storage failed: {}", error.what()));
  is_healthy_ = false;
  if (!lane.store.is_shared()) {
    lane.backoff_until = lane.now + kBackoffAfterError;
    // Later still, so that jobs are served even if it is the tidying that fails.
    lane.next_tidy = lane.now + 10 * kBackoffAfterError;
  }
  refuse_group({ErrorCode::kStorage,
                fmt::format("{}; {}", error.what(),
                            is_unknown ? "the outcome is unknown" : "nothing was changed")});

  parts_.tasks.roll_back();

  parts_.writer.roll_back();
  parts_.dead_letter_router.roll_back();
  parts_.dead_letters.roll_back();
  parts_.settler.end_durable_group(/*is_committed=*/false);
  parts_.workers.undo_deliveries();

  roll_back_store(error);
  // A shared store comes back, but a disk that has failed does not.
  const bool is_lost = !lane.store.is_usable() && !lane.store.is_shared();
  if (is_lost && lane.store.changes().has_removals()) {
    parts_.catalog.set_state(Catalog::State::kInDoubt);
  }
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
void Committer::refuse_group(const Error& refusal) {
  Events& events = parts_.lane.events;
  std::erase_if(events, [](const Event& event) {
    return std::holds_alternative<JobDelivery>(event.body) ||
           std::holds_alternative<LiveMessage>(event.body) ||
           std::holds_alternative<FeedMessages>(event.body);
  });
  for (Event& event : events) {
    if (auto* replay = std::get_if<ReplayChunk>(&event.body)) {
      replay->chunk = {.gap = true, .caught_up = true};
    }
    auto* answer = std::get_if<Answer>(&event.body);
    // A refusal stands as it is, unless it counts entries that had been done.
    if (answer != nullptr && !answer->survives_rollback &&
        (!answer->refusal || answer->count > 0)) {
      refuse_after_rollback(*answer, refusal);
    }
  }
  parts_.blocked.roll_back(refusal);
  parts_.replays.roll_back();
  parts_.backups.fail(refusal);
}

void Committer::roll_back_store(const StoreError& error) {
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

}  // namespace holler::engine
