#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/net/events.h"
#include "broker/net/socket.h"

namespace holler::net {

// Reads the PROXY header from sockets that a proxy has opened. It consumes no byte beyond the
// header, so that TLS or a session starts at the client's first byte. One for each loop.
class ProxyReader {
 public:
  using OnHeader = std::function<void(Descriptor, const std::optional<Address>& client)>;
  using OnFailure = std::function<void(std::string_view proxy, std::string_view reason)>;

  ProxyReader(Loop& loop, core::Duration deadline, OnFailure on_failure)
      : loop_(loop), deadline_(deadline), on_failure_(std::move(on_failure)) {}

  void start(Descriptor socket, OnHeader on_header);
  void close_all() { pending_.clear(); }

 private:
  struct PendingSocket {
    OnHeader on_header;
    Descriptor socket;
    std::optional<ReadWatch> watch;
    std::optional<Timer> deadline;
    std::string bytes;  // The header so far.
  };

  void read(int socket);
  void fail(int socket, std::string_view reason);

  Loop& loop_;
  const core::Duration deadline_;
  OnFailure on_failure_;
  std::map<int, PendingSocket> pending_;  // By descriptor.
};

}  // namespace holler::net
