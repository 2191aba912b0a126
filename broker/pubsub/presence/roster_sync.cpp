#include "broker/pubsub/presence/roster_sync.h"

#include <roster.pb.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "broker/core/chat/names.h"

namespace holler::pubsub {
namespace {

constexpr core::Duration kRosterTick = std::chrono::seconds(1);
constexpr int kMaxSilentTicks = 8;
constexpr int kChangesInOneUpdate = 200;

void add_change(const Roster::ListName& list, core::ClientId client, const Roster::Member& member,
                wire::RosterUpdate& update) {
  wire::RosterChange& change = *update.add_changes();
  change.set_namespace_name(list.ns);
  change.set_list(list.topic);
  change.set_client(client);
  change.set_name(member.name);
  change.set_owner(member.owner);
  change.set_since(member.since);
}

}  // namespace

RosterSync::RosterSync(Roster& roster, net::Loop& loop, OtherShards& shards, OtherBrokers& brokers)
    : roster_(roster), shards_(shards), brokers_(brokers), timer_(loop, [this] { tick(); }) {}

void RosterSync::submit(Roster::ListName list, core::ClientId client, Roster::Member member) {
  member.shard = static_cast<std::uint32_t>(shards_.own_index());
  pending_.push_back({std::move(list), client, std::move(member)});
}

void RosterSync::apply_next() {
  auto [list, client, member] = std::move(pending_.front());
  pending_.pop_front();
  own_entries_ += member.name.empty() ? 0U : 1U;
  own_entries_ -= roster_.find(list).count(id_of(client));
  if (shards_.shard_count() > 1 || brokers_.own_id() != 0) {
    wire::RosterUpdate update = new_update();
    add_change(list, client, member, update);
    shards_.announce(core::kRootNamespace, update.SerializeAsString(),
                     SubscriptionChange::kRosterUpdate);
    send_to_brokers(std::move(update));
  }
  roster_.set(list, id_of(client), std::move(member));
}

wire::RosterUpdate RosterSync::new_update() const {
  wire::RosterUpdate update;
  update.set_broker(brokers_.own_id());
  update.set_shard(static_cast<std::uint32_t>(shards_.own_index()));
  return update;
}

void RosterSync::send_to_brokers(wire::RosterUpdate update) {
  if (brokers_.own_id() == 0) return;
  update.set_number(++last_number_);
  brokers_.announce(update.SerializeAsString());
  timer_.start_if_idle(kRosterTick);
}

void RosterSync::receive(std::string_view bytes) {
  wire::RosterUpdate update;
  if (!update.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
  update.broker() == brokers_.own_id() ? apply(update) : receive_from_broker(update);
}

void RosterSync::apply(const wire::RosterUpdate& update) {
  for (const wire::RosterChange& change : update.changes()) {
    if (!change.name().empty() && !core::is_fit_name(change.name())) continue;
    roster_.set({change.namespace_name(), change.list()}, {update.broker(), change.client()},
                {change.name(), change.owner(), change.since(), update.shard()});
  }
}

void RosterSync::receive_from_broker(const wire::RosterUpdate& update) {
  using enum Source::State;
  timer_.start_if_idle(kRosterTick);
  Source& source = sources_[{update.broker(), update.shard()}];
  source.silent_ticks = 0;
  if (std::exchange(source.number, update.number()) + 1 != update.number())
    source.state = kIncomplete;
  if (update.begins_snapshot()) {
    source.state = kInSnapshot;
    roster_.mark_stale(update.broker(), update.shard());
  }
  apply(update);
  if (update.ends_snapshot() && source.state == kInSnapshot) {
    source.state = kComplete;
    roster_.erase_stale(update.broker(), update.shard());
  }
  if (source.state == kIncomplete && !std::exchange(source.was_asked, true)) {
    wire::RosterUpdate question = new_update();
    question.set_asks_broker(update.broker());
    send_to_brokers(std::move(question));
  }
  if (update.asks_broker() == brokers_.own_id()) {
    owes_snapshot_ = true;
    if (!has_sent_snapshot_) send_snapshot();
  }
}

bool RosterSync::is_incomplete() const {
  return std::ranges::any_of(
      sources_, [](const auto& each) { return each.second.state != Source::State::kComplete; });
}

void RosterSync::send_snapshot() {
  owes_snapshot_ = false;
  if (last_number_ == 0) return;
  has_sent_snapshot_ = true;
  wire::RosterUpdate update = new_update();
  update.set_begins_snapshot(true);
  for (const auto& [name, list] : roster_.lists()) {
    for (const auto& [id, member] : list) {
      if (is_own(id, member)) add_change(name, id.client, member, update);
      if (update.changes_size() == kChangesInOneUpdate)
        send_to_brokers(std::exchange(update, new_update()));
    }
  }
  update.set_ends_snapshot(true);
  send_to_brokers(std::move(update));
}

// Silence is counted in ticks, so that a stall of this thread is not blamed on the others.
void RosterSync::tick() {
  has_sent_snapshot_ = false;
  if (owes_snapshot_) {
    send_snapshot();
  } else if (own_entries_ > 0) {
    send_to_brokers(new_update());
  }
  for (auto next = sources_.begin(); next != sources_.end();) {
    auto& [shard, source] = *next;
    source.was_asked = false;
    if (++source.silent_ticks <= kMaxSilentTicks) {
      ++next;
      continue;
    }
    roster_.mark_stale(shard.first, shard.second);
    roster_.erase_stale(shard.first, shard.second);
    next = sources_.erase(next);
  }
  if (!sources_.empty()) timer_.start_if_idle(kRosterTick);
}

}  // namespace holler::pubsub
