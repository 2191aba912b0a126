#pragma once

#include <memory>

#include "broker/net/proxy/proxy_reader.h"
#include "broker/net/tls/handshakes.h"
#include "broker/server/connections/client_services.h"
#include "broker/server/connections/connection_limit.h"

namespace holler::server {

struct AcceptedSocket {
  ConnectionLimit::Slot slot;
  net::Descriptor socket;
};

// Takes one shard's new sockets through any PROXY header and TLS handshake, and makes clients of
// them.
class ConnectionSetup {
 public:
  explicit ConnectionSetup(ClientServices& services);

  // `tls` may be null.
  void start(const std::shared_ptr<AcceptedSocket>& accepted, const net::TlsContext* tls,
             const session::Protocol& protocol);
  void close_all();

 private:
  bool comes_from_proxy(const net::Descriptor& socket) const;

  ClientServices& services_;
  const Settings& settings_;
  net::ProxyReader proxy_reader_;
  net::Handshakes handshakes_;
};

}  // namespace holler::server
