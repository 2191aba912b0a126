#pragma once

#include <span>

#include "broker/net/network.h"
#include "broker/net/socket.h"
#include "broker/protocols/http/codec/request.h"

// The X-Forwarded fields, in which an HTTP proxy describes its client's request.
namespace holler::http {

bool is_proxy(const net::Address& address, std::span<const net::Network> proxies);

// Who sent the request that came from `peer`: the rightmost address that is none of `proxies`,
// since anything left of it is only that sender's claim. Its port is 0 if none was given.
net::Address find_client(const Request& request, const net::Address& peer,
                         std::span<const net::Network> proxies);

// Gives a request that came from a proxy the host and the scheme that its client used.
void restore_host_and_scheme(Request& request);

}  // namespace holler::http
