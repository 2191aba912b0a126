#include "broker/queue/replays.h"

#include <fmt/core.h>

#include <algorithm>

#include "broker/queue/bounds.h"

namespace holler::queue {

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
  readers_[{client, replay}] = std::move(reader);
  return std::nullopt;
}

std::size_t Replays::advance(core::ClientId client, std::uint64_t replay, std::size_t most_bytes) {
  const auto reader = readers_.find({client, replay});
  if (reader == readers_.end()) return 0;
  disk_.store();  // So that it sees every message that has gone out live.
  HistoryReader::Chunk chunk =
      reader->second->next({chunk_.count, std::min(chunk_.bytes, most_bytes)}, now_);
  if (chunk.caught_up) readers_.erase(reader);
  std::size_t bytes = 0;
  for (const Kept& message : chunk.messages) bytes += sizeof(message) + message.content.size();
  events_.push_back({client, Replayed{replay, std::move(chunk)}});
  return bytes;
}

void Replays::leave(core::ClientId client) {
  readers_.erase(readers_.lower_bound({client, 0}), readers_.upper_bound({client, UINT64_MAX}));
}

void Replays::abandon() {
  for (const auto& [key, reader] : std::exchange(readers_, {})) {
    events_.push_back({key.first, Replayed{key.second, {.gap = true, .caught_up = true}}});
  }
}

}  // namespace holler::queue
