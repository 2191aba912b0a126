#include "broker/server/cluster/client_switchover.h"

#include <utility>

#include "broker/core/chat/topics.h"
#include "broker/server/cluster/shard_switchovers.h"
#include "broker/server/connections/client.h"

namespace holler::server {

namespace {

core::Error not_draining_error() {
  return {core::ErrorCode::kSyntax, "that step is for a broker that is draining"};
}

}  // namespace

core::Refusal ClientSwitchover::begin(Side side, std::uint64_t token, std::uint64_t other_broker) {
  using core::ErrorCode;
  if (switchovers_ == nullptr || !switchovers_->is_connected()) {
    return core::Error{ErrorCode::kGap, "this broker cannot reach the others of a cluster"};
  }
  if (side == Side::kLeaving && !switchovers_->is_draining()) return not_draining_error();
  if (side == Side::kArriving && switchovers_->is_stream_full()) {
    return core::Error{ErrorCode::kLimit, "too much is waiting to go to the other brokers"};
  }
  // An arrival costs entries in the stream, so a connection gets only one.
  if (move_ || (side == Side::kArriving && has_arrived_) || other_broker == 0 ||
      other_broker == client_.broker().id_in_cluster || !switchovers_->add(token, *this)) {
    return core::Error{
        ErrorCode::kSyntax,
        "a switchover needs a fresh token and another broker; a connection has one at "
        "a time, and arrives once"};
  }
  has_arrived_ |= side == Side::kArriving;
  move_.emplace(Move{side, token, Cut(client_.id(), other_broker)});
  client_.set_is_moving(true);
  return std::nullopt;
}

void ClientSwitchover::catch_up(Callback done) {
  if (switchovers_ == nullptr || !switchovers_->is_draining()) {
    done(not_draining_error());
    return;
  }
  session::SessionContext& context = client_;
  context.storage().submit(
      engine::CatchUp{},
      [done = std::move(done)](const engine::Answer& answer) { done(answer.refusal); });
}

bool ClientSwitchover::is_replaying() const { return client_.is_replaying(); }

void ClientSwitchover::cut(Callback done) {
  if (!move_ || std::exchange(move_->is_cutting, true)) {
    done(core::Error{core::ErrorCode::kSyntax, "a switchover is cut once, after it has begun"});
    return;
  }
  move_->done = std::move(done);
  if (move_->side == Side::kArriving && !move_->failure) mark_all_shards(/*other_client=*/0);
  answer_if_done();
}

void ClientSwitchover::cancel() {
  if (!move_) return;
  const bool has_skipped = move_->has_skipped;
  end();
  if (!has_skipped) return;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client_)) {
    client_.send_gap(pattern, tag);
  }
}

void ClientSwitchover::end() {
  switchovers_->remove(move_->token);
  move_.reset();
  client_.set_is_moving(false);
}

bool ClientSwitchover::admits(const core::Batch& batch) {
  // The new broker begins with who is there, so the changes need no cut.
  if (batch.messages.front().seq != 0 || batch.topic.starts_with(core::kPresencePrefix))
    return true;
  const bool is_admitted = move_->cut.is_after(batch) == (move_->side == Side::kArriving);
  move_->has_skipped |= !is_admitted;
  return is_admitted;
}

void ClientSwitchover::mark_all_shards(core::ClientId other_client) {
  switchovers_->mark_all_shards({.token = move_->token,
                                 .client = client_.id(),
                                 .other_broker = move_->cut.other_broker(),
                                 .other_client = other_client});
}

// Only an arrival's markers make a leaver write its own, or two leavers could answer each other for
// ever.
void ClientSwitchover::on_marker(const cluster::Marker& marker, std::uint64_t sender) {
  Cut& cut = move_->cut;
  const bool is_leaving = move_->side == Side::kLeaving;
  const std::uint64_t own_broker = client_.broker().id_in_cluster;
  const std::uint64_t new_broker = is_leaving ? cut.other_broker() : own_broker;
  const std::uint64_t old_broker = is_leaving ? own_broker : cut.other_broker();
  const bool is_of_arrival =
      sender == new_broker && marker.other_broker == old_broker && marker.other_client == 0;
  const bool is_of_departure = sender == old_broker && marker.other_broker == new_broker &&
                               marker.other_client == client_.id();
  if (is_leaving ? is_of_arrival : is_of_departure) {
    cut.of_other_broker.add(marker.shard, marker.shard_count);
  }
  if (is_of_arrival && !cut.for_third_brokers.are_all_in()) {
    cut.for_third_brokers.add(marker.shard, marker.shard_count);
    if (is_leaving && cut.for_third_brokers.are_all_in()) mark_all_shards(marker.client);
  }
  answer_if_done();
}

void ClientSwitchover::on_own_shard_marked(std::uint64_t token, std::size_t shard) {
  if (!is_current(token)) return;
  move_->cut.of_own_shards.add(shard, client_.broker().threads);
  answer_if_done();
}

void ClientSwitchover::on_old_publishes_delivered(std::uint64_t token, std::size_t shard) {
  if (!is_current(token)) return;
  move_->old_publishes_delivered.add(shard, client_.broker().threads);
  answer_if_done();
}

void ClientSwitchover::fail(const core::Error& error) {
  if (!move_) return;
  move_->failure = error;
  answer_if_done();
}

void ClientSwitchover::answer_if_done() {
  if (!move_ || !move_->done) return;
  const bool is_leaving = move_->side == Side::kLeaving;
  const core::Refusal failure = move_->failure;
  if (!failure &&
      !(move_->cut.is_complete() && (is_leaving || move_->old_publishes_delivered.are_all_in()))) {
    return;
  }
  const Callback done = std::exchange(move_->done, {});
  if (!failure) is_leaving ? report_gaps_on_leaving() : end();
  done(failure);
}

// The new broker has other messages on local topics. It may also have reported a dead broker before
// the client came, which this one would report only after the client has left.
void ClientSwitchover::report_gaps_on_leaving() {
  const bool is_gap_due = client_.owes_remote_gap() || switchovers_->has_overdue_peer();
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client_)) {
    if (is_gap_due || switchovers_->overlaps_local_topics(pattern)) client_.send_gap(pattern, tag);
  }
}

}  // namespace holler::server
