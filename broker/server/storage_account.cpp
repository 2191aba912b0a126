#include "broker/server/storage_account.h"

#include <algorithm>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/bounds.h"
#include "broker/server/client.h"
#include "broker/server/permissions.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

// A command, its answer, and the bookkeeping for both.
constexpr std::size_t kCommandWeight = 640;
constexpr std::size_t kCommandWork = 2 * core::kKiB;
constexpr std::size_t kLetterWeight = 256;
constexpr std::size_t kLetterWork = 512;
constexpr std::size_t kReadWeight = core::kMiB;
constexpr std::size_t kSmallChunk = 16 * core::kKiB;

template <class Order>
std::size_t weight_of(const Order& order) {
  std::size_t weight = kCommandWeight;
  if constexpr (requires { order.content; }) weight += order.content.size();
  if constexpr (requires { order.name; }) weight += order.name.size();
  if constexpr (requires { order.pattern; }) weight += order.pattern.size();
  if constexpr (requires { order.deliveries; }) weight += 8 * order.deliveries.size();
  if constexpr (requires { order.letters; }) {
    for (const auto& letter : order.letters) {
      weight += kLetterWeight + letter.content.size();
      for (const std::string& key : letter.more_keys) weight += sizeof(std::string) + key.size();
    }
  }
  if constexpr (requires { order.arguments; }) {
    for (const engine::Field& field : order.arguments) {
      weight += sizeof field + field.name.size() + (field.value ? field.value->size() : 0);
    }
  }
  if constexpr (requires { order.first_chunk; }) weight += kSmallChunk;
  if constexpr (requires { order.settlements; }) {
    for (const engine::SettleMany& settlement : order.settlements) weight += weight_of(settlement);
  }
  return weight;
}

}  // namespace

StorageAccount::StorageAccount(Client& client, Shard& shard)
    : client_(client), shard_(shard), output_(shard.stats().memory_stored_output) {}

bool StorageAccount::is_busy() const {
  return unanswered_weight_ + kCommandWeight * deferred_answers_ > shard_.storage().fair_weight();
}

void StorageAccount::set_unanswered(std::size_t weight, bool blocked) {
  if ((weight > 0) != (unanswered_weight_ > 0)) shard_.storage().count_busy_client(weight > 0);
  Counter& all_blocked = shard_.stats().memory_blocked;
  if (blocked_) all_blocked.subtract(unanswered_weight_);
  if (blocked) all_blocked.add(weight);
  if (blocked_ && !blocked) shard_.stats().unblockings.add();
  unanswered_weight_ = weight;
  blocked_ = blocked;
}

void StorageAccount::write_stored(const auto& write) {
  const std::uint64_t begin = client_.end_of_output();
  const std::size_t memory_before = shard_.loop().output_memory();
  const engine::DeliveryId job_before = last_sent_;
  write();
  const std::uint64_t end = client_.end_of_output();
  if (left_ || end <= begin) return;
  const std::size_t memory = std::max(shard_.loop().output_memory(), memory_before) - memory_before;
  output_.add({begin, end, memory, job_before});
}

void StorageAccount::note_written() {
  output_.note_written(client_.backlog() == 0 ? UINT64_MAX : client_.connection_.bytes_written());
  ask_for_more();
}

Ticket StorageAccount::submit(engine::Order order) {
  shard_.router().flush();
  return ask(std::move(order));
}

Ticket StorageAccount::ask(engine::Order order) {
  if (left_) return 0;
  if (auto refusal = permit(client_.user(), order)) order = engine::Refused{std::move(*refusal)};
  if (const auto* send = std::get_if<engine::Send>(&order)) {
    if (auto refusal = admit(*send)) order = engine::Refused{std::move(*refusal)};
  }
  const std::size_t memory = std::visit([](const auto& each) { return weight_of(each); }, order);
  const bool reads = std::holds_alternative<engine::Peek>(order) ||
                     std::holds_alternative<engine::ListQueues>(order);
  const std::size_t weight = memory + (reads ? kReadWeight : 0);
  consumes_ |= std::holds_alternative<engine::Consume>(order);
  set_unanswered(unanswered_weight_ + weight, blocked_);
  client_.spend(kCommandWork);
  if (is_busy()) client_.set_budget(0);
  return shard_.storage().ask(client_.id(), std::move(order), {weight, memory}, user_for_engine());
}

core::Refusal StorageAccount::admit(const engine::Send& order) {
  std::size_t bytes = 0;
  for (const engine::Send::Letter& letter : order.letters) {
    if (auto refusal = shard_.router().check_size(letter.content.message())) return refusal;
    bytes += letter.content.payload.size();
  }
  if (auto refusal = shard_.memory().check_room_for_unwritten(bytes)) return refusal;
  shard_.stats().messages_in.add(order.letters.size());
  shard_.stats().bytes_in.add(bytes);
  client_.spend(kLetterWork * order.letters.size());
  return std::nullopt;
}

const std::shared_ptr<const core::User>& StorageAccount::user_for_engine() {
  if (!user_ && !client_.rights().unlimited) {
    const core::User* user = client_.user();
    user_ = std::make_shared<core::User>(
        core::User{.name = user != nullptr ? user->name : "", .rights = client_.rights()});
  }
  return user_;
}

void StorageAccount::when_answered(Ticket ticket, OnAnswer callback) {
  if (ticket != 0) shard_.storage().when_answered(ticket, std::move(callback));
}

void StorageAccount::tell(engine::Order order) {
  shard_.storage().tell(client_.id(), std::move(order));
}

void StorageAccount::receive(const engine::Answer& answer, std::size_t weight,
                             const OnAnswer& callback) {
  if (left_) return;
  set_unanswered(unanswered_weight_ - weight, blocked_);
  if (callback && answer.results) {
    engine::Answer visible = answer;
    if (!client_.rights().admin) {
      visible.results =
          std::make_shared<engine::Results>(visible_part(client_.rights(), *answer.results));
    }
    if (!std::ranges::all_of(visible.results->queues, &engine::QueueSummary::has_counts)) {
      visible.refusal = {core::ErrorCode::kStorage,
                         "storage cannot be reached, so the queues' counts are not known"};
    }
    write_stored([&] { callback(visible); });
  } else if (callback) {
    callback(answer);
  }
  client_.check_backlog(client_.id());
  client_.resume_later();
  if (closing_ && unanswered_weight_ == 0) client_.close_with(*std::exchange(closing_, {}));
}

void StorageAccount::receive(const engine::JobDelivery& handout) {
  if (left_) return;  // Leaving has returned it.
  if (closing_ || client_.connection_.has_input_ended()) {
    tell(engine::Cancel{handout.queue, handout.tag});
    if (!handout.finished) {
      tell(engine::Settle{handout.delivery, engine::Settle::Verdict::kReturn});
      return;
    }
  }
  undrained_ += handout.weight();
  write_stored([&] {
    last_sent_ = handout.delivery;
    client_.count_delivery(client_.sinks_.jobs->on_job(handout), 1, handout.content.payload.size());
  });
}

void StorageAccount::receive(const engine::ConsumerEnded& ended) {
  if (!left_) client_.sinks_.jobs->on_consumer_ended(ended);
}

void StorageAccount::receive(const engine::Blocked& blocked) {
  set_unanswered(unanswered_weight_, !blocked.reason.empty());
  if (!left_) client_.session_->on_storage_blocked(blocked);
}

void StorageAccount::subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                                    OnAnswer callback, OnPassed on_passed) {
  shard_.router().flush();
  const std::uint64_t number = ++last_replay_;
  engine::StartReplay order{number, pattern, start};
  if (!replays_.empty() || unanswered_weight_ > 0 || !has_room()) order.first_chunk = kSmallChunk;
  ask(std::move(order),
      [this, number,
       replay = Replay{std::move(pattern), tag, start.after > 0U, std::move(callback),
                       std::move(on_passed)}](const engine::Answer& answer) {
        if (answer.refusal) {
          replay.on_start(answer);
        } else {
          (replays_[number] = replay).newest = answer.count;
        }
      });
}

// Over many topics, it takes the store some empty chunks to learn whether there is a gap.
bool StorageAccount::begin(std::uint64_t number, const store::HistoryReader::Chunk& first) {
  auto entry = replays_.extract(number);
  Replay& replay = entry.mapped();
  const OnAnswer on_start = std::exchange(replay.on_start, {});
  const core::Refusal refusal = first.gap && replay.resumes
                                    ? engine::trimmed()
                                    : client_.subscribe(replay.pattern, replay.tag);
  const engine::Answer answer{.refusal = refusal,
                              .count = replay.newest,
                              .first_seq = first.messages.empty() ? 0 : first.messages.front().seq};
  if (refusal) {
    tell(engine::StopReplay{number});
  } else {
    stop_replay(replay.pattern, replay.tag);
    replays_.insert(std::move(entry));
  }
  on_start(answer);
  client_.resume_later();
  return !refusal;
}

void StorageAccount::receive(const engine::Replayed& replayed) {
  const auto& [number, chunk] = replayed;
  if (!replays_.contains(number)) return;
  const bool has_news = chunk.gap || chunk.caught_up || !chunk.messages.empty();
  if (!replays_.at(number).on_start || !has_news || begin(number, chunk)) {
    Replay& replay = replays_.at(number);
    if (chunk.gap)
      client_.sinks_.messages->on_gap({session::GapCause::kTrimmed, replay.pattern, replay.tag});
    write_stored([&] {
      for (const store::KeptMessage& kept : replayed.chunk.messages) send(kept, replay.tag);
    });
    replay.waits_for_room = true;
    if (!chunk.messages.empty()) replay.last_sent = chunk.messages.back().seq;
    if (chunk.caught_up) {
      if (replay.on_passed && replay.last_sent < replay.newest) replay.on_passed(replay.newest);
      replays_.erase(number);
    }
  }
  ask_for_more();
}

void StorageAccount::send(const store::KeptMessage& kept, core::Tag tag) {
  const core::Message message = kept.message();
  const core::Batch batch{.topic = kept.content.topic, .messages = {&message, 1}};
  core::Delivery delivery(batch, shard_.loop().blocks());
  client_.count_delivery(client_.sinks_.messages->on_messages(delivery, tag), 1,
                         message.payload.size());
}

bool StorageAccount::leaves_to_replay(std::string_view topic, core::Tag tag) const {
  const auto replaying = std::ranges::count_if(replays_, [&](const auto& replay) {
    return !replay.second.on_start && replay.second.tag == tag &&
           core::matches(replay.second.pattern, topic);
  });
  // One untagged copy serves all patterns, and another of them may be live already.
  return replaying > 0 &&
         (tag != core::kUntagged || shard_.router().topics().count_matching(client_, topic) ==
                                        static_cast<std::size_t>(replaying));
}

void StorageAccount::stop_replay(std::string_view pattern, core::Tag tag) {
  const auto replay = std::ranges::find_if(replays_, [&](const auto& entry) {
    return !entry.second.on_start && entry.second.tag == tag && entry.second.pattern == pattern;
  });
  if (replay == replays_.end()) return;
  tell(engine::StopReplay{replays_.extract(replay).key()});
  ask_for_more();
}

bool StorageAccount::has_room() const {
  return client_.backlog() <= shard_.settings().limits.storage_window() / 2;
}

// Jobs and history go at the reader's pace, so neither builds a backlog. Replays take turns, with
// one chunk under way for all of them.
void StorageAccount::ask_for_more() {
  if (left_) return;
  if (has_room() && undrained_ > shard_.settings().limits.storage_window() / 4) {
    tell(engine::Drained{std::exchange(undrained_, 0)});
  }
  if (replays_.empty()) return;
  if (const auto last = replays_.find(continued_);
      last != replays_.end() && !last->second.waits_for_room)
    return;
  auto next = replays_.upper_bound(continued_);
  if (next == replays_.end()) next = replays_.begin();
  if (!has_room()) {
    // One that has yet to be answered goes on, as the client may wait for that before it reads.
    next = std::ranges::find_if(replays_,
                                [](const auto& each) { return each.second.on_start != nullptr; });
    if (next == replays_.end()) return;
  }
  if (!std::exchange(next->second.waits_for_room, false))
    return;  // Its first chunk is still to come.
  continued_ = next->first;
  tell(engine::ContinueReplay{continued_});
}

void StorageAccount::set_paused(bool paused) {
  if (consumes_ && !left_ && std::exchange(paused_, paused) != paused) tell(engine::Paused{paused});
}

void StorageAccount::apply_rights() {
  user_.reset();
  if (left_ || (!consumes_ && unanswered_weight_ == 0 && replays_.empty())) return;
  tell(engine::Restrict{user_for_engine()});
}

void StorageAccount::leave() {
  if (std::exchange(left_, true)) return;
  set_unanswered(0, /*blocked=*/false);
  replays_.clear();
  // A job that never left the broker costs no attempt.
  const net::Connection& connection = client_.connection_;
  if (client_.cut_off_ || connection.has_lost_output()) {
    last_sent_ = output_.discard_from(connection.bytes_begun()).value_or(last_sent_);
  }
  tell(engine::Leave{orderly_, last_sent_});
}

}  // namespace holler::server
