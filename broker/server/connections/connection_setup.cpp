#include "broker/server/connections/connection_setup.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/server/connections/client_table.h"

namespace holler::server {

ConnectionSetup::ConnectionSetup(ClientServices& services)
    : services_(services),
      settings_(services.shard.settings),
      proxy_reader_(services.shard.loop, settings_.login_timeout,
                    [this](std::string_view proxy, std::string_view reason) {
                      services_.refusal_log.write(
                          fmt::format("the trusted proxy {} owes a PROXY header, and {}; an HTTP "
                                      "proxy belongs in --http-proxies instead",
                                      proxy, reason));
                    }),
      handshakes_(services.shard.loop, settings_.login_timeout,
                  settings_.limits.unfinished_input_share() / settings_.threads,
                  [this](std::string_view peer, std::string_view reason) {
                    services_.refusal_log.write(
                        fmt::format("the TLS handshake with {} failed: {}", peer, reason));
                  }) {}

void ConnectionSetup::start(const std::shared_ptr<AcceptedSocket>& accepted,
                            const net::TlsContext* tls, const session::Protocol& protocol) {
  const auto on_ready = [this, accepted, &protocol](net::Stream stream) {
    Client& client = services_.clients.add(services_, std::move(stream), protocol);
    client.connection_slot() = std::move(accepted->slot);
    services_.authenticator.admit_new(client);
  };
  if (!comes_from_proxy(accepted->socket)) {
    handshakes_.start(std::move(accepted->socket), std::nullopt, tls, on_ready);
    return;
  }
  proxy_reader_.start(
      std::move(accepted->socket),
      [this, tls, on_ready](net::Descriptor socket, const std::optional<net::Address>& client) {
        handshakes_.start(std::move(socket), client, tls, on_ready);
      });
}

void ConnectionSetup::close_all() {
  proxy_reader_.close_all();
  handshakes_.close_all();
}

bool ConnectionSetup::comes_from_proxy(const net::Descriptor& socket) const {
  if (settings_.trusted_proxies.empty()) return false;
  const net::Address peer = net::peer_address(socket.get());
  return std::ranges::any_of(settings_.trusted_proxies,
                             [&](const net::Network& range) { return range.contains(peer); });
}

}  // namespace holler::server
