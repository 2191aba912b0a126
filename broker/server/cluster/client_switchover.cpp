#include "broker/server/cluster/client_switchover.h"

#include <utility>

#include "broker/server/cluster/switchovers.h"
#include "broker/server/connections/client.h"

namespace holler::server {

core::Refusal ClientSwitchover::begin(Side side, std::uint64_t token, std::uint64_t other_broker) {
  using core::ErrorCode;
  if (shard_ == nullptr || !shard_->is_connected()) {
    return core::Error{ErrorCode::kGap, "this broker cannot reach the others of a cluster"};
  }
  // An arrival costs entries in the stream, so a connection gets only one.
  if (move_ || (side == Side::kArriving && has_arrived_) || other_broker == 0 ||
      other_broker == client_.broker().id_in_cluster || !shard_->add(token, *this)) {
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
  shard_->remove(move_->token);
  move_.reset();
  client_.set_is_moving(false);
}

bool ClientSwitchover::admits(const core::Batch& batch) {
  if (batch.messages.front().seq != 0) return true;
  const bool is_admitted = move_->cut.is_after(batch) == (move_->side == Side::kArriving);
  move_->has_skipped |= !is_admitted;
  return is_admitted;
}

// The old broker first catches up on shared history, so that it delivers all that the new one had
// passed before the client subscribed there.
void ClientSwitchover::mark_all_shards(core::ClientId other_client) {
  const cluster::Marker marker{.token = move_->token,
                               .client = client_.id(),
                               .other_broker = move_->cut.other_broker(),
                               .other_client = other_client};
  session::SessionContext& context = client_;
  context.storage().submit(engine::Checkpoint{marker, move_->side == Side::kLeaving},
                           [this, token = move_->token](const engine::Answer& answer) {
                             if (answer.refusal && is_current(token)) fail(*answer.refusal);
                           });
}

void ClientSwitchover::on_marker(const cluster::Marker& marker, std::uint64_t sender) {
  Cut& cut = move_->cut;
  const bool is_leaving = move_->side == Side::kLeaving;
  if (sender == cut.other_broker()) cut.of_other_broker.add(marker.shard, marker.shard_count);
  const std::uint64_t new_broker = is_leaving ? cut.other_broker() : client_.broker().id_in_cluster;
  if (sender == new_broker && !cut.of_new_broker.are_all_in()) {
    cut.of_new_broker.add(marker.shard, marker.shard_count);
    if (is_leaving && cut.of_new_broker.are_all_in()) mark_all_shards(marker.client);
  }
  answer_if_done();
}

void ClientSwitchover::on_own_shard_marked(std::uint64_t token, std::size_t shard) {
  if (!is_current(token)) return;
  move_->cut.of_own_shards.add(shard, client_.broker().threads);
  answer_if_done();
}

void ClientSwitchover::on_own_shard_caught_up(std::uint64_t token, std::size_t shard) {
  if (!is_current(token)) return;
  move_->caught_up.add(shard, client_.broker().threads);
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
  if (!failure && !(move_->cut.is_complete() && (is_leaving || move_->caught_up.are_all_in()))) {
    return;
  }
  const Callback done = std::exchange(move_->done, {});
  if (!failure) is_leaving ? report_local_topics() : end();
  done(failure);
}

void ClientSwitchover::report_local_topics() {
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client_)) {
    if (shard_->overlaps_local_topics(pattern)) client_.send_gap(pattern, tag);
  }
}

}  // namespace holler::server
