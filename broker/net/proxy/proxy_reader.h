#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string_view>

#include "broker/core/text/units.h"
#include "broker/net/handles.h"
#include "broker/net/socket.h"

namespace holler::net {

class Loop;

// Reads the PROXY header from sockets that a proxy has opened. It consumes no byte beyond the
// header, so that TLS or a session starts at the client's first byte. One for each loop.
class ProxyReader {
 public:
  using OnHeader = std::function<void(Descriptor, const std::optional<Address>& client)>;
  using OnFailure = std::function<void(std::string_view proxy, std::string_view reason)>;

  ProxyReader(Loop& loop, core::Duration deadline, OnFailure on_failure);
  ~ProxyReader();

  void start(Descriptor socket, OnHeader on_header);
  void abandon_all();

 private:
  class Pending;

  Loop& loop_;
  const core::Duration deadline_;
  OnFailure on_failure_;
  std::list<Pending> pending_;
};

}  // namespace holler::net
