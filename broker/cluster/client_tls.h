#pragma once

#include "broker/cluster/valkey/tls.h"

namespace holler::cluster {

// Only for app/main.cpp, until that uses tls_config().
struct ClientTls : net::TlsContext {
  explicit ClientTls(const Settings& settings) : TlsContext(tls_config(settings)) {}
  std::vector<std::string> warnings() const { return identity().warnings; }
};

}  // namespace holler::cluster
