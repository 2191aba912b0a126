#include "broker/engine/cluster/remote_publisher.h"

#include <algorithm>
#include <bit>

#include "broker/engine/cluster/wire.h"

namespace holler::engine {
namespace {

using Stage = PublishRound::Stage;

constexpr std::size_t kMinRoundEntries = 16;
constexpr std::size_t kMaxRoundBytes = 512 * core::kKiB;
// What each entry, and each of its queues, counts toward that.
constexpr std::size_t kRoundEntryBytes = 64;
constexpr std::size_t kRoundQueueBytes = 8;
// A transaction is one round. So many copies would fit in no broker's memory.
constexpr std::size_t kMaxTransactionCopies = 1'000'000;

PublishRound* round_of(const Task& task) {
  return task.peer_work && task.peer_work->round ? &*task.peer_work->round : nullptr;
}

void end_round(Task& task) {
  work_of(task).round.reset();
  task.progress.awaits_remote_copies = false;
}

void adapt_round_limit(Task& task, std::size_t handled, bool was_cut_short) {
  std::size_t& limit = work_of(task).round_limit;
  if (was_cut_short || limit != SIZE_MAX) limit = std::max(kMinRoundEntries, 2 * handled);
}

}  // namespace

Obstacle RemotePublisher::run(Task& task, Publish& batch, PublishRunner& runner, const Lane& lane) {
  Progress& progress = task.progress;
  if (!links_.is_clustered()) return runner.run(task.submission, batch, progress);
  // A transaction runs once.
  if (progress.count > 0 && progress.count == batch.entries.size()) return {};
  progress.needs_memory_lane = false;
  if (const PublishRound* round = round_of(task);
      round != nullptr && round->stage() == Stage::kOffered) {
    if (Obstacle obstacle = read_offers(task, batch)) return obstacle;
  }
  PublishRound* round = round_of(task);
  if (round == nullptr) {
    if (Obstacle obstacle = await_declarations(task, links_)) return obstacle;
  }
  Obstacle obstacle = runner.run(task.submission, batch, progress, round);
  if (round != nullptr && round->has_copies()) {
    // Any other obstacle is met again once those copies have been committed.
    if (!obstacle.shortage) work_of(task).refusal_after_commit = std::move(obstacle.refusal);
    progress.awaits_remote_copies = true;
    return finish_round(task, lane);
  }
  // A round is kept only for the way to the other lane. Any other wait may be long.
  if (round != nullptr && obstacle.retry != Obstacle::Retry::kInDurableLane) end_round(task);
  if (obstacle.retry != Obstacle::Retry::kInNewRound) return obstacle;
  if (!lane.is_durable) return begin_round(task, batch, runner);
  // Only after the commit. If that fails, the answer says that the later entries are stored
  // nowhere.
  progress.needs_memory_lane = true;
  return {.retry = Obstacle::Retry::kInMemoryLane};
}

Obstacle RemotePublisher::begin_round(Task& task, Publish& batch, PublishRunner& runner) {
  PeerWork& work = work_of(task);
  PublishRound& round =
      work.round.emplace(links_, catalog_.in(task.submission.ns).ns, task.progress.count);
  bool is_only_remote = !batch.is_transaction;
  std::size_t bytes = 0;
  std::size_t copies = 0;
  while (round.end() < batch.entries.size() &&
         (batch.is_transaction ||
          (bytes < kMaxRoundBytes && round.end() - round.begin() < work.round_limit))) {
    Publish::Entry& entry = batch.entries[round.end()];
    const auto route = runner.find_remote_route(task.submission, entry);
    if (!route) break;
    round.include(entry.message, PublishRunner::id_of(entry.message, batch.user), route->queues);
    if (route->needs_subscribers) round.ask_for_subscribers(entry.message.topic);
    // Only an offer tells which queues would dead-letter a message that they reject.
    is_only_remote &= !route->has_local_part && !route->queues.empty() &&
                      std::ranges::none_of(route->queues, &Queue::dead_letters_what_it_rejects);
    bytes += entry.message.size() + kRoundEntryBytes + kRoundQueueBytes * route->queues.size();
    copies += route->queues.size();
    if (copies > kMaxTransactionCopies) {
      end_round(task);
      return {copies_too_large()};
    }
  }
  if (!is_only_remote || !round.has_one_peer()) return wait_for(task, round.offer(batch));
  task.progress.awaits_remote_copies = true;
  return wait_for(task, round.put(batch));
}

Obstacle RemotePublisher::read_offers(Task& task, Publish& batch) {
  PublishRound& round = *round_of(task);
  if (round.has_failed_call() && !links_.is_cut_off()) {
    if (!links_.has_all_links()) return await_links(task, links_);
    // Nothing has been stored, so it can begin again. But a message that was due to the queue of a
    // broker which has fallen silent is refused, and not confirmed without it.
    if (!round.has_offer_to_silent_peer()) {
      end_round(task);
      return {};
    }
  }
  const std::optional<PublishRound::Stop> stop = round.admit(batch);
  adapt_round_limit(task, round.end() - round.begin(), stop.has_value());
  if (!stop || (stop->index > round.begin() && !batch.is_transaction)) return {};
  end_round(task);
  return obstacle_in(*stop->call, task);
}

Obstacle RemotePublisher::finish_round(Task& task, const Lane& lane) {
  if (!task.progress.awaits_remote_copies) return {};
  if (lane.is_durable) return {.retry = Obstacle::Retry::kInMemoryLane};
  PublishRound& round = *round_of(task);
  if (round.stage() == Stage::kAdmitted) return wait_for(task, round.commit());
  return round.stage() == Stage::kPut ? finish_put(task) : finish_commit(task);
}

Obstacle RemotePublisher::finish_put(Task& task) {
  const PublishRound& round = *round_of(task);
  const CallPtr call = round.put_call();
  const std::size_t size = round.end() - round.begin();
  const std::size_t handled = std::min<std::size_t>(call->reply.count(), size);
  Progress& progress = task.progress;
  const auto& entries = std::get<Publish>(task.submission.command).entries;
  for (std::size_t index = round.begin(); index < round.begin() + handled; ++index) {
    if (entries[index].message.wants_outcome()) progress.outcomes.push_back({index});
  }
  round.add_stored_copies(progress.outcomes);
  end_round(task);
  if (call->has_failed()) return {link_lost_meanwhile()};
  for (const peer::Reply::Failure& failure : call->reply.failures()) {
    if (failure.index() >= handled) continue;
    progress.failures.push_back({progress.count + failure.index(), read_error(failure.error())});
  }
  progress.committed = progress.count += handled;
  adapt_round_limit(task, handled, handled < size);
  if (handled == size || (handled > 0 && !call->reply.has_refusal())) return {};
  return obstacle_in(*call, task);
}

Obstacle RemotePublisher::finish_commit(Task& task) {
  const std::optional<std::size_t> in_doubt = round_of(task)->first_in_doubt();
  round_of(task)->add_stored_copies(task.progress.outcomes);
  end_round(task);
  if (!in_doubt) return {std::exchange(work_of(task).refusal_after_commit, {})};
  Progress& progress = task.progress;
  progress.committed = progress.count = *in_doubt;
  std::erase_if(progress.failures,
                [&](const EntryFailure& failure) { return failure.index >= progress.count; });
  return {link_lost_meanwhile()};
}

Obstacle RemotePublisher::obstacle_in(const Call& call, Task& task) {
  if (!call.reply.has_refusal()) return {.retry = Obstacle::Retry::kAfterDelay};
  Obstacle obstacle{read_error(call.reply.refusal())};
  const std::uint64_t bytes = call.reply.shortage();
  if (bytes == 0) return obstacle;
  CallPtr& room =
      room_calls_[{call.peer, task.submission.ns, static_cast<int>(std::bit_width(bytes))}];
  if (!room || room->has_ended()) {
    room = links_.make_call(call.peer);
    peer::Item& item = links_.send(room);
    write_namespace(catalog_.in(task.submission.ns).ns, item);
    item.set_await_room(bytes);
  }
  // That call ends the wait, and not any room on this broker.
  task.until = [room = room] { return room->has_ended(); };
  obstacle.shortage = {&memory_, 0};
  return obstacle;
}

void RemotePublisher::forget(BrokerId peer) {
  std::erase_if(room_calls_,
                [=](const auto& each) { return std::get<BrokerId>(each.first) == peer; });
}

}  // namespace holler::engine
