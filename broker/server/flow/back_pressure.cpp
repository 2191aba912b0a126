#include "broker/server/flow/back_pressure.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

// For how long a pause, or a message from a paused publisher, suggests that more is to come.
constexpr std::uint32_t kWasPausedTicks = 5 * kTicksPerSecond;

core::Error too_slow(const Client& subscriber, std::string_view why) {
  return {core::ErrorCode::kSlowConsumer,
          fmt::format("fell {} behind and {}; messages were lost",
                      core::format_size(subscriber.max_backlog()), why)};
}

}  // namespace

BackPressure::BackPressure(ShardContext& shard, ClientTable& clients,
                           PerShard<BackPressure> all_shards)
    : shard_(shard),
      clients_(clients),
      all_shards_(std::move(all_shards)),
      timer_(shard.loop, [this] { tick(); }) {}

void BackPressure::on_congested(Client& subscriber, core::ClientId publisher) {
  if (!subscriber.is_open()) return;
  const core::Limits& limits = shard_.settings.limits;
  if (limits.slow_subscriber == core::SlowSubscriber::kDisconnect) {
    subscriber.cut_off(too_slow(subscriber, "this broker does not wait for subscribers"));
    return;
  }
  subscriber.mutable_flow_state().back_pressure.is_monitored = true;
  Congestion& congestion =
      congested_.try_emplace(subscriber.id(), shard_.settings.slow_readers).first->second;
  if (!congestion.paused_publishers.insert(publisher).second) return;
  keep_ticking_for(1);
  clients_.run_on_client(publisher, &Client::pause);
}

void BackPressure::resume(ClientIds& publishers) {
  for (const core::ClientId publisher : std::exchange(publishers, {})) {
    all_shards_.run_on(shard_of(publisher), [publisher](BackPressure& owner) {
      if (Client* client = owner.clients_.find(publisher)) {
        owner.was_paused_until_[publisher] = owner.keep_ticking_for(kWasPausedTicks);
        client->set_was_paused(true);
        client->resume();
      }
    });
  }
}

void BackPressure::on_written(const Client& subscriber) {
  // A small margin keeps each pause short.
  const std::size_t limit = subscriber.max_backlog();
  if (subscriber.backlog_without_largest() <= limit - limit / 16) {
    resume(congested_.at(subscriber.id()).paused_publishers);
  }
}

void BackPressure::stop_monitoring(Client& subscriber) {
  subscriber.mutable_flow_state().back_pressure.is_monitored = false;
  resume(congested_.extract(subscriber.id()).mapped().paused_publishers);
}

std::size_t BackPressure::publishers_paused_by(core::ClientId subscriber) const {
  const auto found = congested_.find(subscriber);
  return found == congested_.end() ? 0 : found->second.paused_publishers.size();
}

void BackPressure::on_delivery_after_pause(Client& subscriber, core::ClientId publisher) {
  if (awaiting_until_ != ticks_ + kWasPausedTicks) {
    awaiting_until_ = keep_ticking_for(kWasPausedTicks);
  }
  ClientState& state = subscriber.mutable_flow_state().back_pressure;
  state.awaited_publisher = publisher;
  state.awaits_until = awaiting_until_;
}

std::uint32_t BackPressure::keep_ticking_for(std::uint32_t ticks) {
  ticking_until_ = std::max(ticking_until_, ticks_ + ticks);
  timer_.start_if_idle(kTick);
  return ticks_ + ticks;
}

void BackPressure::tick() {
  ++ticks_;
  expire_was_paused();
  if (awaiting_until_ > ticks_) report_waiting_subscribers();

  std::vector<std::pair<Client*, std::optional<std::string>>> finished;
  for (auto& [id, congestion] : congested_) {
    Client* client = clients_.find(id);
    if (client->has_unread_window_updates()) continue;
    const auto reason = congestion.detector.tick({
        .bytes_taken = client->connection().bytes_taken(),
        .has_backlog = client->backlog() > 0,
        .over_limit = !congestion.paused_publishers.empty(),
        .kept_others_waiting = std::exchange(congestion.delays_others, false),
    });
    if (reason || congestion.detector.has_expired()) {
      finished.emplace_back(client, reason);
    }
  }
  for (const auto& [client, reason] : finished) {
    reason ? client->cut_off(too_slow(*client, *reason)) : stop_monitoring(*client);
  }
  if (!congested_.empty() || ticking_until_ > ticks_) timer_.start(kTick);
}

void BackPressure::expire_was_paused() {
  std::erase_if(was_paused_until_, [this](const auto& entry) {
    if (entry.second > ticks_) return false;
    if (Client* client = clients_.find(entry.first)) client->set_was_paused(false);
    return true;
  });
}

// The subscriber that has paused their publisher may be on any shard.
void BackPressure::report_waiting_subscribers() {
  ClientIds awaited_publishers;
  for (const auto& [id, client] : clients_) {
    const ClientState& state = client.flow_state().back_pressure;
    if (state.awaits_until > ticks_ && client.is_open() && client.subscription_count() > 0 &&
        client.backlog() == 0) {
      awaited_publishers.insert(state.awaited_publisher);
    }
  }
  if (awaited_publishers.empty()) return;
  all_shards_.run_everywhere([awaited_publishers](BackPressure& each) {
    for (auto& [id, congestion] : each.congested_) {
      congestion.delays_others |= std::ranges::any_of(
          congestion.paused_publishers,
          [&](core::ClientId publisher) { return awaited_publishers.contains(publisher); });
    }
  });
}

}  // namespace holler::server
