#include "broker/app/preflight.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "broker/cluster/valkey/tls.h"

namespace holler::app {

std::vector<std::string> check_exposure(const Options& options,
                                        const std::vector<net::Address>& addresses) {
  if (std::ranges::all_of(addresses, &net::Address::is_loopback)) return {};
  const auth::Access& access = options.settings.access;
  if (!access.has_logins() && !options.allow_anonymous) {
    throw std::runtime_error(fmt::format(
        "{} is not a loopback address, so anyone who reaches it could use the broker; add "
        "[[users]] to a --config file, or --allow-anonymous if that is what you want",
        options.host));
  }

  std::vector<std::string_view> plaintext_protocols;
  for (const Service& service : options.services) {
    if (service.port && !options.tls.covers(service)) {
      plaintext_protocols.push_back(service.protocol.name);
    }
  }
  if (plaintext_protocols.empty() || !access.has_credentials_to_protect()) return {};
  const std::string danger =
      fmt::format("passwords can cross the network unencrypted, because there is no TLS for {}",
                  fmt::join(plaintext_protocols, ", "));
  if (options.allow_plaintext_logins) return {danger};
  throw std::runtime_error(
      fmt::format("{} is not a loopback address, so {}; start with {} under [tls], or with "
                  "--allow-plaintext-logins if that is what you want",
                  options.host, danger,
                  options.tls.ports.empty() ? "a certificate and key" : "these added to ports"));
}

Preflight::Preflight(const Options& options)
    : addresses(net::resolve(options.host)), warnings(check_exposure(options, addresses)) {
  const auto add = [this](const std::vector<std::string>& more) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  };
  add(options.warnings);
  if (!options.tls.certificate.empty()) {
    tls = std::make_unique<net::TlsContext>(net::server_tls_config(options.tls));
    add(tls->identity().warnings);
  }
  if (const auto& server = options.settings.cluster.server; server && server->secure) {
    add(net::TlsContext(cluster::tls_config(options.settings.cluster)).identity().warnings);
  }
}

}  // namespace holler::app
