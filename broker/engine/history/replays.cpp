#include "broker/engine/history/replays.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/engine/api/limits.h"
#include "broker/engine/api/validation.h"

namespace holler::engine {
namespace {

constexpr OutputBudget::Use kForReplays = OutputBudget::Use::kReplays;

}  // namespace

Refusal Replays::open(const Submission& from, const StartReplay& command, Answer& answer) {
  const NamespaceCatalog& part = catalog_.in(from.ns);
  if (!part.rules.may_be_kept(command.pattern)) {
    return Error{ErrorCode::kNotKept,
                 fmt::format("no history is kept that {} could match", command.pattern)};
  }
  if (durable_lane_.store.failure()) return durable_lane_.store.failure();
  if (readers_.size() >= max_replays_) return too_many("replays under way", max_replays_);

  const ReplayStart& start = command.start;
  const std::uint64_t newest =
      durable_lane_.store.call([](store::Store& store) { return store.history().newest(); });
  if (start.after > newest) {
    return Error{ErrorCode::kGap,
                 fmt::format("the newest seq is {}; after=0 reads all there is", newest)};
  }
  auto reader = durable_lane_.store.call([&](store::Store& store) {
    const auto id = durable_lane_.store.namespace_ids().find_or_create(store, from.ns);
    return start.after
               ? store.history().read_after(command.pattern, *start.after, durable_lane_.now, id)
               : store.history().read_last(command.pattern, start.last, durable_lane_.now, id);
  });
  if (reader == nullptr) return history_was_trimmed();
  readers_[{from.client, command.replay}] = {&part.ns, command.pattern, std::move(reader)};
  answer.count = newest;
  return std::nullopt;
}

bool Replays::has_reader(ClientId client) const {
  const auto next = readers_.lower_bound({client, 0});
  return next != readers_.end() && next->first.first == client;
}

void Replays::advance(ClientId client, std::uint64_t replay, std::size_t most_bytes) {
  const Request request{{client, replay}, most_bytes};
  if (!readers_.contains(request.replay)) return;
  if (waiting_for_output_.empty() && durable_lane_.output.ask(kForReplays)) {
    send_full_chunk(request);
  } else if (!durable_lane_.output.has_reserve() || !send_chunk(request.replay, {})) {
    waiting_for_output_.push_back(request);
  }
}

void Replays::send_waiting() {
  while (!waiting_for_output_.empty() && !durable_lane_.work.is_enough() &&
         durable_lane_.output.ask(kForReplays)) {
    send_full_chunk(waiting_for_output_.front());
    waiting_for_output_.pop_front();
  }
  if (!waiting_for_output_.empty()) durable_lane_.output.wait(kForReplays);
}

void Replays::send_full_chunk(const Request& request) {
  if (!readers_.contains(request.replay)) return;
  send_chunk(request.replay, {max_chunk_.count, std::min({max_chunk_.bytes, request.most_bytes,
                                                          durable_lane_.output.left()})});
}

bool Replays::send_chunk(const Key& key, Amount most) {
  store::HistoryReader& reader = *readers_.at(key).reader;
  // The call flushes first, so the reader sees every message that has gone out live.
  auto chunk =
      durable_lane_.store.call([&](store::Store&) { return reader.next(most, durable_lane_.now); });
  if (most.count == 0 && !chunk.caught_up && !chunk.gap && chunk.messages.empty()) return false;
  if (chunk.caught_up) readers_.erase(key);
  std::size_t bytes = 0;
  for (const KeptMessage& message : chunk.messages) {
    bytes += sizeof(message) + message.content.size();
  }
  durable_lane_.output.take(bytes);
  durable_lane_.work.bytes_read += bytes;
  durable_lane_.events.push_back({key.first, ReplayChunk{key.second, std::move(chunk)}});
  return true;
}

void Replays::stop(ClientId client, std::uint64_t replay) {
  const Key key{client, replay};
  if (readers_.erase(key) == 0) return;
  std::erase_if(waiting_for_output_, [&](const Request& request) { return request.replay == key; });
}

void Replays::stop_forbidden(ClientId client, const ClientRights& rights) {
  for (auto next = readers_.lower_bound({client, 0});
       next != readers_.end() && next->first.first == client;) {
    const auto& [key, replay] = *next++;
    if (rights.applies_in(*replay.ns) &&
        (!rights.user || rights.user->rights.may_subscribe(replay.pattern)))
      continue;
    durable_lane_.events.push_back({client, ReplayChunk{key.second, {.caught_up = true}}});
    stop(client, key.second);
  }
}

void Replays::stop_all(ClientId client) {
  readers_.erase(readers_.lower_bound({client, 0}), readers_.upper_bound({client, UINT64_MAX}));
  std::erase_if(waiting_for_output_,
                [&](const Request& request) { return request.replay.first == client; });
}

void Replays::roll_back() {
  waiting_for_output_.clear();
  for (const auto& [key, reader] : std::exchange(readers_, {})) {
    durable_lane_.events.push_back(
        {key.first, ReplayChunk{key.second, {.gap = true, .caught_up = true}}});
  }
}

}  // namespace holler::engine
