#include "broker/server/connection_setup.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>

#include "broker/server/shard.h"

namespace holler::server {
namespace {

constexpr std::size_t kMostWarningsAMinute = 5;

}  // namespace

ConnectionSetup::ConnectionSetup(Shard& shard)
    : shard_(shard),
      proxy_reader_(shard.loop(), shard.settings().login_timeout,
                    [this](std::string_view proxy, std::string_view reason) {
                      report_failure(
                          fmt::format("the trusted proxy {} owes a PROXY header, and {}; an HTTP "
                                      "proxy belongs in --http-proxies instead",
                                      proxy, reason));
                    }),
      handshakes_(
          shard.loop(), shard.settings().login_timeout,
          shard.settings().limits.unfinished_input_share() / shard.settings().threads,
          [this](std::string_view peer, std::string_view reason) {
            report_failure(fmt::format("the TLS handshake with {} failed: {}", peer, reason));
          }) {}

void ConnectionSetup::receive(const std::shared_ptr<Arrival>& arrival, const net::TlsContext* tls,
                              const session::Protocol& protocol) {
  const auto on_ready = [this, arrival, &protocol](net::Stream stream) {
    const std::string name = stream.certified_name;
    std::unique_ptr<Client> client = std::make_unique<Client>(shard_, std::move(stream), protocol);
    client->slot_ = std::move(arrival->slot);
    shard_.authenticator().greet(*client, name);
    shard_.adopt(std::move(client));
  };
  if (!comes_from_proxy(arrival->socket)) {
    handshakes_.start(std::move(arrival->socket), std::nullopt, tls, on_ready);
    return;
  }
  proxy_reader_.start(
      std::move(arrival->socket),
      [this, tls, on_ready](net::Descriptor socket, const std::optional<net::Address>& client) {
        handshakes_.start(std::move(socket), client, tls, on_ready);
      });
}

void ConnectionSetup::evict(const ConnectionLimit::Victim& victim) {
  shard_.run_on(victim.shard, [victim](Shard& owner) {
    const auto occupant = owner.broker().connection_limit().occupant_of(victim);
    if (!occupant) return;
    owner.broker().report_full();
    if (Client* client = owner.find(occupant->client)) {
      client->give_way();
    } else {
      ::shutdown(occupant->socket, SHUT_RDWR);  // Its handshake then fails.
    }
  });
}

void ConnectionSetup::close() {
  proxy_reader_.abandon_all();
  handshakes_.abandon_all();
}

bool ConnectionSetup::comes_from_proxy(const net::Descriptor& socket) const {
  const std::vector<net::Network>& proxies = shard_.settings().trusted_proxies;
  if (proxies.empty()) return false;
  const net::Address peer = net::peer_address(socket.get());
  return std::ranges::any_of(proxies,
                             [&](const net::Network& range) { return range.contains(peer); });
}

// Anyone can fail a handshake, so they must not fill the log.
void ConnectionSetup::report_failure(std::string_view failure) {
  if (const auto now = std::chrono::steady_clock::now(); now >= minute_ends_) {
    minute_ends_ = now + std::chrono::minutes(1);
    failures_this_minute_ = 0;
  }
  if (++failures_this_minute_ > kMostWarningsAMinute) return;
  const bool is_last = failures_this_minute_ == kMostWarningsAMinute;
  shard_.settings().warn(
      fmt::format("{}{}", failure, is_last ? "; no more of these are logged this minute" : ""));
}

}  // namespace holler::server
