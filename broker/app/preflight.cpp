#include "broker/app/preflight.h"

#include "broker/app/settings/exposure.h"
#include "broker/cluster/valkey/tls.h"

namespace holler::app {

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
