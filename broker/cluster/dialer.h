#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "broker/cluster/server.h"
#include "broker/net/events.h"
#include "broker/net/socket.h"
#include "broker/net/stream.h"

namespace holler::cluster {

// The client's side of TLS, trusting `ca`, or the system's authorities if that is empty. Throws a
// sentence for the user.
net::Handle<ssl_ctx_st> make_trust(const std::filesystem::path& ca);

// Looks a server up, and tries its addresses in turn. It calls one of its callbacks, once, and
// never from its constructor.
class Dialer {
 public:
  struct Plan {
    const Server& server;
    ssl_ctx_st* trust;       // Null without TLS.
    core::Duration timeout;  // For each address.
  };

  Dialer(net::Loop& loop, const Plan& plan, std::function<void(net::Stream)> on_ready,
         std::function<void(const std::string&)> on_failure);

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
  net::Handle<bufferevent> events_;
  net::Timer timer_;
};

}  // namespace holler::cluster
