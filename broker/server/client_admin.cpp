#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "broker/core/text/text.h"
#include "broker/server/broker.h"
#include "broker/server/client.h"
#include "broker/server/permissions.h"
#include "broker/server/shard.h"
#include "broker/server/storage_thread.h"

// What a client may learn of the broker and of other clients, and do to them.
namespace holler::server {
namespace {

// Sorts the first `kMaxListing` rows and drops the rest. Returns how many it dropped.
template <class Row>
std::size_t keep_first(std::vector<Row>& rows, auto rank) {
  const std::size_t shown = std::min(rows.size(), core::kMaxListing);
  std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(shown), {}, rank);
  const std::size_t omitted = rows.size() - shown;
  rows.resize(shown);
  return omitted;
}

}  // namespace

session::TopicListing Client::list_topics(std::string_view filter) {
  if (auto refusal = permit_listing(user())) return {std::move(refusal)};
  if (auto refusal = shard_.memory().check_room_for_listing()) return {std::move(refusal)};
  spend(router_.topics().pattern_count() * core::kKiB);
  session::TopicListing listing{.rows = router_.topics().list(filter)};
  if (!rights().admin) {
    std::erase_if(listing.rows,
                  [&](const auto& row) { return !rights().may_subscribe(row.pattern); });
  }
  listing.omitted = keep_first(listing.rows, &core::TopicMap::Row::pattern);
  return listing;
}

session::Statistics Client::statistics() {
  if (auto refusal = permit_admin(user(), "read statistics")) return {std::move(refusal)};
  shard_.memory().report();
  return {.figures = shard_.broker().statistics(),
          .commit_times = shard_.broker().storage_thread().commit_times()};
}

bool Client::is_healthy() const {
  return !shard_.stopping() && shard_.broker().storage_thread().status().healthy;
}

bool Client::is_draining() const { return shard_.broker().is_draining(); }

std::optional<bool> Client::is_cluster_connected() const {
  if (shard_.cluster() == nullptr) return std::nullopt;
  return shard_.cluster()->is_connected();
}

session::ConnectionInfo Client::connection_info() const {
  return {.id = id_,
          .name = name_,
          .user = account_ == nullptr ? "" : account_->user.name,
          .protocol = connection_.framing() != nullptr ? protocol_->websocket->connection_type
                                                       : protocol_->name,
          .address = connection_.peer(),
          .admitted = account_ != nullptr,
          .age = shard_.broker().uptime() - std::chrono::seconds(connected_at_),
          .subscriptions = subscription_count(),
          .backlog = backlog(),
          .holding = shard_.back_pressure().held_by(id_),
          .paused = is_paused()};
}

void Client::list_connections(std::function<void(const session::ConnectionListing&)> done) {
  if (auto refusal = permit_admin(user(), "list connections")) {
    done({std::move(refusal)});
    return;
  }
  shard_.gather<session::ConnectionInfo>(
      [](Shard& shard) {
        std::vector<session::ConnectionInfo> rows;
        for (const auto& [id, client] : shard.clients()) {
          if (client->is_open()) rows.push_back(client->connection_info());
        }
        return rows;
      },
      [&home = shard_, id = id_,
       done = std::move(done)](std::vector<session::ConnectionInfo> rows) {
        const Client* asker = home.find(id);
        if (asker == nullptr || !asker->is_open()) return;
        const std::size_t omitted = keep_first(rows, [](const session::ConnectionInfo& row) {
          return std::tuple(SIZE_MAX - row.holding, SIZE_MAX - row.backlog, row.id);
        });
        done({.rows = std::move(rows), .omitted = omitted});
      });
}

void Client::kick(core::ClientId victim, std::function<void(const core::Refusal&, bool)> done) {
  const core::Refusal refusal = permit_admin(user(), "disconnect others");
  if (refusal || shard_of(victim) >= settings().threads) {
    done(refusal, false);
    return;
  }
  const core::Error farewell{core::ErrorCode::kDenied, "an admin has closed this connection"};
  shard_.run_on(shard_of(victim),
                [victim, farewell, id = id_, done = std::move(done)](Shard& owner) {
                  Client* client = owner.find(victim);
                  const bool found = client != nullptr && client->is_open();
                  if (found) client->cut_off(farewell);
                  owner.run_on(shard_of(id), [id, found, done](Shard& home) {
                    if (const Client* asker = home.find(id); asker != nullptr && asker->is_open()) {
                      done(std::nullopt, found);
                    }
                  });
                });
}

}  // namespace holler::server
