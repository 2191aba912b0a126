#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "broker/cluster/client_tls.h"
#include "broker/cluster/server.h"
#include "broker/net/events.h"
#include "broker/net/socket.h"
#include "broker/net/stream.h"

namespace holler::cluster {

// Looks a server up, and tries its addresses in turn. It calls one of its callbacks, once, and
// never from its constructor.
class Dialer {
 public:
  struct Plan {
    const Server& server;
    const ClientTls* tls;    // Null without TLS.
    core::Duration timeout;  // For each address.
  };

  Dialer(net::Loop& loop, const Plan& plan, std::function<void(net::Stream)> on_ready,
         std::function<void(const std::string&)> on_failure);

  // Why a server that asked for a certificate has hung up without an answer; nothing if it did not
  // ask. With TLS 1.3, it does so only after the stream is ready.
  std::optional<std::string> certificate_failure() const;

 private:
  void on_timer();
  void try_next(const std::string& last_failure);
  void on_event(short what);
  std::string failure() const;

  net::Loop& loop_;
  const Plan plan_;
  const std::function<void(net::Stream)> on_ready_;
  const std::function<void(const std::string&)> on_failure_;
  std::future<std::vector<net::Address>> lookup_;
  std::vector<net::Address> addresses_;
  std::size_t tried_ = 0;
  bool was_asked_for_certificate_ = false;
  net::Handle<bufferevent> events_;
  net::Timer timer_;
};

}  // namespace holler::cluster
