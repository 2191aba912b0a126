#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/app/settings/options.h"
#include "broker/net/socket.h"
#include "broker/net/tls/tls.h"

namespace holler::app {

// Throws if listening on `addresses`, which are those of `options.host`, would expose the broker or
// its users' passwords to a network by accident. Returns warnings for the operator.
std::vector<std::string> check_exposure(const Options& options,
                                        const std::vector<net::Address>& addresses);

// The checks that need neither a port nor the data directory, and what they load. The constructor
// throws an error message for the user.
struct Preflight {
  explicit Preflight(const Options& options);

  std::vector<net::Address> addresses;  // Of the host to listen on.
  std::vector<std::string> warnings;
  std::unique_ptr<net::TlsContext> tls;  // Null without TLS.
};

}  // namespace holler::app
