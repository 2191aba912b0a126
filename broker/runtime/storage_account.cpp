#include "broker/runtime/storage_account.h"

#include <algorithm>

#include "broker/core/topic.h"
#include "broker/runtime/client.h"
#include "broker/runtime/shard.h"

namespace holler::runtime {
namespace {

// A command, its answer, and the bookkeeping for both.
constexpr std::size_t kCommandWeight = 640;
constexpr std::size_t kCommandWork = 2 * core::kKiB;

}  // namespace

bool StorageAccount::is_busy() const { return unanswered_weight_ > shard_.storage().fair_weight(); }

Ticket StorageAccount::ask(queue::Order order) {
  std::size_t weight = kCommandWeight;
  if (const auto* publish = std::get_if<queue::Publish>(&order)) weight += publish->content.size();
  consumes_ |= std::holds_alternative<queue::Consume>(order);
  if (unanswered_weight_ == 0) shard_.storage().count_busy_client(true);
  unanswered_weight_ += weight;
  client_.spend(kCommandWork);
  if (is_busy()) client_.work_left_ = 0;
  return shard_.storage().ask(client_.id(), std::move(order), weight);
}

void StorageAccount::when_answered(Ticket ticket, OnAnswer callback) {
  shard_.storage().when_answered(ticket, std::move(callback));
}

void StorageAccount::tell(queue::Order order) {
  shard_.storage().tell(client_.id(), std::move(order));
}

void StorageAccount::receive(const queue::Answer& answer, std::size_t weight,
                             const OnAnswer& callback) {
  if (left_) return;
  unanswered_weight_ -= weight;
  if (unanswered_weight_ == 0) shard_.storage().count_busy_client(false);
  if (callback) callback(answer);
  client_.check_backlog(client_.id());
  client_.resume_later();
  if (closing_ && unanswered_weight_ == 0) client_.close_with(*std::exchange(closing_, {}));
}

void StorageAccount::receive(const queue::Handout& handout) {
  // It could not be settled. Leaving returns it untried.
  if (left_ || closing_ || client_.connection_.has_input_ended()) return;
  last_sent_ = handout.delivery;
  undrained_ += handout.weight();
  client_.count_delivery(client_.write_job(handout), 1, handout.content.payload.size());
}

void StorageAccount::receive(const queue::ConsumerEnded& ended) {
  if (!left_) client_.write_queue_gone(ended);
}

void StorageAccount::subscribe_from(queue::ReplayStart start, std::string pattern, core::Tag tag,
                                    OnAnswer callback) {
  const std::uint64_t number = ++last_replay_;
  queue::StartReplay order{number, pattern, start};
  ask(std::move(order), [this, number, tag, pattern = std::move(pattern),
                         callback = std::move(callback)](queue::Answer answer) {
    if (!answer.refusal) answer.refusal = client_.subscribe(pattern, tag);
    if (answer.refusal) {
      tell(queue::StopReplay{number});
    } else {
      stop_replay(pattern, tag);
      replays_[number] = {pattern, tag};
    }
    callback(answer);
  });
}

void StorageAccount::receive(const queue::Replayed& replayed) {
  const auto replay = replays_.find(replayed.replay);
  if (replay == replays_.end()) return;
  const core::Tag tag = replay->second.tag;
  if (replayed.chunk.gap) client_.write_gap(replay->second.pattern, tag);
  for (const queue::Kept& kept : replayed.chunk.messages) {
    const core::Message message = kept.message();
    const core::Batch batch{.topic = kept.content.topic, .messages = {&message, 1}};
    core::Delivery delivery(batch, shard_.loop().blocks());
    client_.count_delivery(client_.write_delivery(delivery, tag), 1, message.payload.size());
  }
  if (replayed.chunk.caught_up) {
    replays_.erase(replay);
  } else {
    replay->second.waits_for_room = true;
    ask_for_more();
  }
}

bool StorageAccount::leaves_to_replay(std::string_view topic, core::Tag tag) const {
  const auto replaying = std::ranges::count_if(replays_, [&](const auto& replay) {
    return replay.second.tag == tag && core::matches(replay.second.pattern, topic);
  });
  // One untagged copy serves all patterns, and another of them may be live already.
  return replaying > 0 &&
         (tag != core::kUntagged || shard_.router().topics().count_matching(client_, topic) ==
                                        static_cast<std::size_t>(replaying));
}

void StorageAccount::stop_replay(std::string_view pattern, core::Tag tag) {
  const auto replay = std::ranges::find_if(replays_, [&](const auto& entry) {
    return entry.second.tag == tag && entry.second.pattern == pattern;
  });
  if (replay != replays_.end()) tell(queue::StopReplay{replays_.extract(replay).key()});
}

// Jobs and history go at the reader's pace, so neither builds a backlog.
void StorageAccount::ask_for_more() {
  const std::size_t window = shard_.settings().limits.storage_window();
  if (left_ || client_.backlog() > window / 2) return;
  if (undrained_ > window / 4) tell(queue::Drained{std::exchange(undrained_, 0)});
  for (auto& [number, replay] : replays_) {
    if (std::exchange(replay.waits_for_room, false)) tell(queue::ContinueReplay{number});
  }
}

void StorageAccount::set_paused(bool paused) {
  if (consumes_ && !left_) tell(queue::Paused{paused});
}

void StorageAccount::leave() {
  if (std::exchange(left_, true)) return;
  if (std::exchange(unanswered_weight_, 0) > 0) shard_.storage().count_busy_client(false);
  replays_.clear();
  tell(queue::Leave{orderly_, last_sent_});
}

}  // namespace holler::runtime
