#include "broker/server/connections/client_admin.h"

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <utility>
#include <vector>

#include "broker/auth/rights.h"
#include "broker/core/topic/topic.h"
#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

// Sorts the first `kMaxListing` rows and drops the rest. Returns how many it dropped.
template <class Row>
std::size_t sort_and_truncate(std::vector<Row>& rows, auto sort_key) {
  const std::size_t shown = std::min(rows.size(), core::kMaxListing);
  std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(shown), {}, sort_key);
  const std::size_t omitted = rows.size() - shown;
  rows.resize(shown);
  return omitted;
}

}  // namespace

using session::ConnectionInfo;

session::TopicListing ClientAdmin::list_topics(std::string_view filter) {
  if (auto refusal = filter.empty() ? std::nullopt : core::check_pattern(filter)) {
    return {std::move(refusal)};
  }
  if (auto refusal = auth::require_login(client_.account())) return {std::move(refusal)};
  if (auto refusal = services_.memory.check_room_for_listing()) return {std::move(refusal)};
  const core::TopicMap& topics = services_.router.topics();
  client_.spend(topics.pattern_count() * core::kKiB);
  session::TopicListing listing{.rows = topics.list(filter)};
  if (const core::Rights& rights = client_.account()->rights; !rights.admin) {
    std::erase_if(listing.rows,
                  [&](const auto& row) { return !rights.may_subscribe(row.pattern); });
  }
  listing.omitted = sort_and_truncate(listing.rows, &core::TopicMap::Row::pattern);
  return listing;
}

session::Statistics ClientAdmin::statistics() {
  if (auto refusal = auth::permit_admin(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  services_.memory.refresh();
  return services_.broker.statistics();
}

void ClientAdmin::list_connections(std::function<void(const session::ConnectionListing&)> done) {
  if (auto refusal = auth::permit_admin(client_.account(), "list connections")) {
    done({std::move(refusal)});
    return;
  }
  services_.clients.all_shards().gather<ConnectionInfo>(
      [](ClientTable& clients) {
        std::vector<ConnectionInfo> rows;
        for (const auto& [id, client] : clients) {
          if (client.is_open()) rows.push_back(client.describe());
        }
        return rows;
      },
      [&own_shard = services_.clients, id = client_.id(),
       done = std::move(done)](std::vector<ConnectionInfo> rows) {
        if (own_shard.find_open(id) == nullptr) return;
        const std::size_t omitted = sort_and_truncate(rows, [](const ConnectionInfo& row) {
          return std::tuple(SIZE_MAX - row.publishers_waiting, SIZE_MAX - row.backlog, row.id);
        });
        done({.rows = std::move(rows), .omitted = omitted});
      });
}

void ClientAdmin::kick(core::ClientId target,
                       std::function<void(const core::Refusal&, bool)> done) {
  if (const auto refusal = auth::permit_admin(client_.account(), "disconnect others")) {
    done(refusal, false);
    return;
  }
  services_.clients.all_shards().gather<core::ClientId>(
      [target](ClientTable& clients) -> std::vector<core::ClientId> {
        Client* client = clients.find_open(target);
        if (client == nullptr) return {};
        client->cut_off({core::ErrorCode::kDenied, "an admin has closed this connection"});
        return {target};
      },
      [&own_shard = services_.clients, id = client_.id(),
       done = std::move(done)](const std::vector<core::ClientId>& kicked) {
        if (own_shard.find_open(id) != nullptr) done(std::nullopt, !kicked.empty());
      });
}

}  // namespace holler::server
