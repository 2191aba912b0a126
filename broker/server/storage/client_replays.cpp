#include "broker/server/storage/client_replays.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/validation.h"
#include "broker/server/storage/command_cost.h"
#include "broker/server/storage/storage_session.h"

namespace holler::server {

void ClientReplays::start(engine::ReplayStart start, std::string pattern, core::Tag tag,
                          session::AnswerCallback on_start, session::ResumeCallback on_skipped) {
  const std::uint64_t number = ++last_number_;
  engine::StartReplay command{number, pattern, start};
  if (!empty() || session_.has_unanswered() || !session_.has_room()) {
    command.first_chunk = kSmallChunk;
  }
  Replay replay{std::move(pattern), tag, start.after.value_or(0) == 0, std::move(on_start),
                std::move(on_skipped)};
  session_.submit(std::move(command),
                  [this, number, pending = std::move(replay)](const engine::Answer& answer) {
                    if (answer.refusal) {
                      pending.on_start(answer);
                    } else {
                      (replays_[number] = pending).newest = answer.count;
                    }
                  });
}

bool ClientReplays::begin(std::uint64_t number, const store::HistoryReader::Chunk& first) {
  auto entry = replays_.extract(number);
  Replay& replay = entry.mapped();
  const session::AnswerCallback on_start = std::exchange(replay.on_start, {});
  const core::Refusal refusal = first.gap && !replay.allows_gap
                                    ? engine::history_was_trimmed()
                                    : session_.endpoint().subscribe(replay.pattern, replay.tag);
  const engine::Answer answer{.refusal = refusal,
                              .count = replay.newest,
                              .first_seq = first.messages.empty() ? 0 : first.messages.front().seq};
  if (refusal) {
    session_.submit_without_answer(engine::StopReplay{number});
  } else {
    stop(replay.pattern, replay.tag);
    replays_.insert(std::move(entry));
  }
  on_start(answer);
  session_.on_replay_answered();
  return !refusal;
}

void ClientReplays::receive(const engine::ReplayChunk& replayed) {
  const store::HistoryReader::Chunk& chunk = replayed.chunk;
  if (!replays_.contains(replayed.replay)) return;
  // Over many topics, it takes the store some empty chunks to learn whether there is a gap.
  const bool is_conclusive = chunk.gap || chunk.caught_up || !chunk.messages.empty();
  if (!replays_.at(replayed.replay).has_begun() && is_conclusive &&
      !begin(replayed.replay, chunk)) {
    return;
  }
  const auto found = replays_.find(replayed.replay);
  if (found == replays_.end()) return;  // The answer has closed the client.

  Replay& replay = found->second;
  pubsub::Endpoint& endpoint = session_.endpoint();
  if (chunk.gap) {
    endpoint.sinks().messages->on_gap({session::GapCause::kTrimmed, replay.pattern, replay.tag});
  }
  session_.count_as_stored_output([&] {
    for (const store::KeptMessage& kept : chunk.messages) {
      endpoint.deliver_replayed(kept.content.topic, kept.message(), replay.tag, kept.stored_at);
    }
  });
  replay.needs_chunk = true;
  if (!chunk.messages.empty()) replay.last_sent = chunk.messages.back().seq;
  if (!chunk.caught_up) return;
  if (replay.on_skipped && replay.last_sent < replay.newest) replay.on_skipped(replay.newest);
  replays_.erase(replayed.replay);
}

void ClientReplays::request_chunk() {
  if (empty()) return;
  const auto last = replays_.find(last_continued_);
  if (last != replays_.end() && !last->second.needs_chunk) return;
  auto next = replays_.upper_bound(last_continued_);
  if (next == replays_.end()) next = replays_.begin();
  if (!session_.has_room()) {
    // One that has yet to be answered goes on, as the client may wait for that before it reads.
    next =
        std::ranges::find_if(replays_, [](const auto& each) { return !each.second.has_begun(); });
  }
  if (next == replays_.end() || !std::exchange(next->second.needs_chunk, false)) return;
  last_continued_ = next->first;
  session_.submit_without_answer(engine::ContinueReplay{last_continued_});
}

void ClientReplays::stop(std::string_view pattern, core::Tag tag) {
  const auto replay = std::ranges::find_if(replays_, [&](const auto& entry) {
    return entry.second.has_begun() && entry.second.tag == tag && entry.second.pattern == pattern;
  });
  if (replay == replays_.end()) return;
  session_.submit_without_answer(engine::StopReplay{replays_.extract(replay).key()});
  request_chunk();
}

bool ClientReplays::will_deliver(std::string_view topic, core::Tag tag) const {
  const auto replaying =
      static_cast<std::size_t>(std::ranges::count_if(replays_, [&](const auto& entry) {
        return entry.second.has_begun() && entry.second.tag == tag &&
               core::matches(entry.second.pattern, topic);
      }));
  // One untagged copy serves all patterns, and another of them may be live already.
  return replaying > 0 &&
         (tag != core::kUntagged || session_.endpoint().count_matching(topic) == replaying);
}

}  // namespace holler::server
