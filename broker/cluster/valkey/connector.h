#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "broker/cluster/valkey/endpoint.h"
#include "broker/net/events.h"
#include "broker/net/socket.h"
#include "broker/net/stream.h"
#include "broker/net/tls/tls.h"

namespace holler::cluster {

// Resolves a server's name, tries its addresses in order, and does any TLS handshake. It calls
// exactly one of its callbacks, and never from its constructor.
class Connector {
 public:
  struct Target {
    const ValkeyEndpoint& server;
    const net::TlsContext* tls;  // Null without TLS.
    core::Duration timeout;      // For each address.
  };

  Connector(net::Loop& loop, const Target& target, std::function<void(net::Stream)> on_ready,
            std::function<void(const std::string&)> on_failure);

  // The likely reason why a server that asked for a client certificate has closed the connection;
  // nothing if it did not ask. With TLS 1.3, that happens only after the stream is ready.
  std::optional<std::string> certificate_failure() const;

 private:
  void on_timer();
  void try_next(const std::string& last_failure);
  void on_event(short what);
  std::string failure() const;

  net::Loop& loop_;
  const Target target_;
  const std::function<void(net::Stream)> on_ready_;
  const std::function<void(const std::string&)> on_failure_;
  std::future<std::vector<net::Address>> lookup_;
  std::vector<net::Address> addresses_;
  std::size_t tried_count_ = 0;
  bool was_asked_for_certificate_ = false;
  net::Handle<bufferevent> events_;
  net::Timer timer_;
};

}  // namespace holler::cluster
