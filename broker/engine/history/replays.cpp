#include "broker/engine/history/replays.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/engine/api/bounds.h"

namespace holler::engine {

using core::Error;
using core::ErrorCode;

core::Refusal Replays::open(core::ClientId client, const StartReplay& order,
                            const Catalog& catalog) {
  const auto& [replay, pattern, start, first_chunk] = order;
  if (!catalog.may_be_kept(pattern)) {
    return Error{ErrorCode::kNotKept,
                 fmt::format("no history is kept that {} could match", pattern)};
  }
  if (disk_.failure()) return disk_.failure();
  if (readers_.size() >= catalog.caps().replays)
    return too_many("replays under way", catalog.caps().replays);

  HistoryStore& history = disk_.history();
  if (start.after > history.newest()) {
    return Error{ErrorCode::kGap,
                 fmt::format("the newest seq is {}; after=0 reads all there is", history.newest())};
  }
  auto reader = start.after ? history.read_after(pattern, *start.after, now_)
                            : history.read_last(pattern, start.last, now_);
  if (reader == nullptr) return trimmed();
  readers_[{client, replay}] = {pattern, std::move(reader)};
  return std::nullopt;
}

std::size_t Replays::advance(core::ClientId client, std::uint64_t replay, std::size_t most_bytes) {
  const Request request{{client, replay}, most_bytes};
  if (!readers_.contains(request.replay)) return 0;
  if (waiting_.empty() && output_.ask(OutputRoom::Use::kReplays)) return send_chunk(request);
  if (output_.has_reserve() && send_empty_chunk(request.replay)) return 0;
  waiting_.push_back(request);
  return 0;
}

void Replays::catch_up(std::size_t most_bytes) {
  std::size_t bytes = 0;
  while (!waiting_.empty() && bytes < most_bytes && output_.ask(OutputRoom::Use::kReplays)) {
    bytes += send_chunk(waiting_.front());
    waiting_.pop_front();
  }
  if (!waiting_.empty()) output_.wait(OutputRoom::Use::kReplays);
}

std::size_t Replays::send_chunk(const Request& request) {
  const auto replay = readers_.find(request.replay);
  if (replay == readers_.end()) return 0;
  disk_.store();  // So that it sees every message that has gone out live.
  HistoryReader::Chunk chunk = replay->second.reader->next(
      {chunk_.count, std::min({chunk_.bytes, request.most_bytes, output_.left()})}, now_);
  if (chunk.caught_up) readers_.erase(replay);
  std::size_t bytes = 0;
  for (const KeptMessage& message : chunk.messages)
    bytes += sizeof(message) + message.content.size();
  output_.take(bytes);
  events_.push_back({request.replay.first, Replayed{request.replay.second, std::move(chunk)}});
  return bytes;
}

bool Replays::send_empty_chunk(const Key& key) {
  disk_.store();
  HistoryReader::Chunk chunk = readers_.at(key).reader->next({}, now_);
  if (!chunk.caught_up && !chunk.gap && chunk.messages.empty()) return false;
  if (chunk.caught_up) readers_.erase(key);
  events_.push_back({key.first, Replayed{key.second, std::move(chunk)}});
  return true;
}

void Replays::stop(core::ClientId client, std::uint64_t replay) {
  const Key key{client, replay};
  if (readers_.erase(key) == 0) return;
  std::erase_if(waiting_, [&](const Request& request) { return request.replay == key; });
}

void Replays::restrict(core::ClientId client, const core::Rights& rights) {
  for (auto next = readers_.lower_bound({client, 0});
       next != readers_.end() && next->first.first == client;) {
    const auto& [key, replay] = *next++;
    if (rights.may_subscribe(replay.pattern)) continue;
    events_.push_back({client, Replayed{key.second, {.caught_up = true}}});
    stop(client, key.second);
  }
}

void Replays::leave(core::ClientId client) {
  readers_.erase(readers_.lower_bound({client, 0}), readers_.upper_bound({client, UINT64_MAX}));
  std::erase_if(waiting_, [&](const Request& request) { return request.replay.first == client; });
}

void Replays::abandon() {
  waiting_.clear();
  for (const auto& [key, reader] : std::exchange(readers_, {})) {
    events_.push_back({key.first, Replayed{key.second, {.gap = true, .caught_up = true}}});
  }
}

}  // namespace holler::engine
