#pragma once

#include <memory>

#include "broker/net/stream.h"

namespace holler::runtime {
class Client;
class Shard;
}  // namespace holler::runtime

namespace holler::line {

// A client that speaks the line protocol, already in the room. With a framing, that is in UTF-8
// and without telnet.
std::unique_ptr<runtime::Client> make_session(runtime::Shard& shard, net::Stream stream);

}  // namespace holler::line
