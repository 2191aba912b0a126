#pragma once

#include <memory>

#include "broker/net/stream.h"

namespace holler::server {
class Client;
class Shard;
}  // namespace holler::server

namespace holler::line {

// A client that speaks the line protocol, already in the room. With a framing, that is in UTF-8
// and without telnet.
std::unique_ptr<server::Client> make_session(server::Shard& shard, net::Stream stream);

}  // namespace holler::line
