#include "broker/server/back_pressure.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "broker/server/shard.h"

namespace holler::server {
namespace {

// How long a pause, or a message from a paused publisher, suggests that more is to come.
constexpr std::uint32_t kLately = 5 * SlowWatch::kTicksPerSecond;

core::Error too_slow(const core::Limits& limits, std::string_view why) {
  return {core::ErrorCode::kSlowConsumer, fmt::format("fell {} behind and {}; messages were lost",
                                                      core::format_size(limits.max_backlog), why)};
}

}  // namespace

BackPressure::BackPressure(Shard& shard)
    : shard_(shard), timer_(shard.loop(), [this] { tick(); }) {}

void BackPressure::congest(Client& subscriber, core::ClientId publisher) {
  if (!subscriber.is_open()) return;
  const core::Limits& limits = shard_.settings().limits;
  if (limits.slow_subscriber == core::SlowSubscriber::kDisconnect) {
    subscriber.cut_off(too_slow(limits, "this broker does not wait for subscribers"));
    return;
  }
  subscriber.watched_ = true;
  Congestion& congestion =
      congested_.try_emplace(subscriber.id(), shard_.settings().patience).first->second;
  if (!congestion.held.insert(publisher).second) return;
  keep_ticking_for(1);
  shard_.run_on(shard_of(publisher),
                [publisher](Shard& owner) { owner.back_pressure().hold(publisher); });
}

void BackPressure::hold(core::ClientId publisher) {
  if (Client* client = shard_.find(publisher)) client->hold();
}

void BackPressure::release(Ids& publishers) {
  for (const core::ClientId publisher : std::exchange(publishers, {})) {
    shard_.run_on(shard_of(publisher), [publisher](Shard& owner) {
      if (Client* client = owner.find(publisher)) {
        client->throttled_until_ = owner.back_pressure().keep_ticking_for(kLately);
        client->release();
      }
    });
  }
}

void BackPressure::note_progress(Client& subscriber) {
  // A small margin keeps each pause short.
  const std::size_t limit = shard_.settings().limits.max_backlog;
  if (subscriber.counted_backlog() <= limit - limit / 16) {
    release(congested_.at(subscriber.id()).held);
  }
}

void BackPressure::forget(Client& subscriber) {
  subscriber.watched_ = false;
  release(congested_.extract(subscriber.id()).mapped().held);
}

std::size_t BackPressure::held_by(core::ClientId subscriber) const {
  const auto found = congested_.find(subscriber);
  return found == congested_.end() ? 0 : found->second.held.size();
}

void BackPressure::note_audience(Client& subscriber, core::ClientId publisher) {
  if (audience_until_ != ticks_ + kLately) audience_until_ = keep_ticking_for(kLately);
  subscriber.awaited_publisher_ = publisher;
  subscriber.awaits_until_ = audience_until_;
}

std::uint32_t BackPressure::keep_ticking_for(std::uint32_t ticks) {
  ticking_until_ = std::max(ticking_until_, ticks_ + ticks);
  if (!timer_.running()) timer_.start(SlowWatch::kTick);
  return ticks_ + ticks;
}

void BackPressure::tick() {
  ++ticks_;
  if (audience_until_ > ticks_) report_waiting_subscribers();

  std::vector<std::pair<Client*, std::optional<std::string>>> finished;
  for (auto& [id, congestion] : congested_) {
    Client* client = shard_.find(id);
    if (client->is_kept_from_granting()) continue;
    const auto verdict = congestion.watch.tick({
        .bytes_taken = client->bytes_taken(),
        .has_backlog = client->backlog() > 0,
        .over_limit = !congestion.held.empty(),
        .kept_others_waiting = std::exchange(congestion.blamed, false),
    });
    if (verdict || congestion.watch.is_spent()) finished.emplace_back(client, verdict);
  }
  for (const auto& [client, verdict] : finished) {
    verdict ? client->cut_off(too_slow(shard_.settings().limits, *verdict)) : forget(*client);
  }
  if (!congested_.empty() || ticking_until_ > ticks_) timer_.start(SlowWatch::kTick);
}

// The subscriber at fault may be on any shard.
void BackPressure::report_waiting_subscribers() {
  Ids awaited;
  for (const auto& [id, client] : shard_.clients()) {
    if (client->awaits_until_ > ticks_ && client->is_open() && client->subscription_count() > 0 &&
        client->backlog() == 0) {
      awaited.insert(client->awaited_publisher_);
    }
  }
  if (awaited.empty()) return;
  shard_.run_everywhere(
      [awaited](Shard& shard) { shard.back_pressure().blame_holders_of(awaited); });
}

void BackPressure::blame_holders_of(const Ids& publishers) {
  for (auto& [id, congestion] : congested_) {
    congestion.blamed |= std::ranges::any_of(
        congestion.held, [&](core::ClientId held) { return publishers.contains(held); });
  }
}

}  // namespace holler::server
