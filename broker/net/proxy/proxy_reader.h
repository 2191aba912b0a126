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

// Reads the PROXY header from sockets that a proxy has opened, and not a byte more, so that TLS or
// a session finds the client's first.
class ProxyReader {
 public:
  using OnIntroduced = std::function<void(Descriptor, const std::optional<Address>& client)>;
  using OnFailure = std::function<void(std::string_view proxy, std::string_view reason)>;

  ProxyReader(Loop& loop, core::Duration deadline, OnFailure on_failure);
  ~ProxyReader();

  void start(Descriptor socket, OnIntroduced on_introduced);
  void abandon_all();

 private:
  class Pending;

  Loop& loop_;
  const core::Duration deadline_;
  OnFailure on_failure_;
  std::list<Pending> pending_;
};

}  // namespace holler::net
