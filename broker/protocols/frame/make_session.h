#pragma once

#include <cstddef>

#include "broker/server/broker.h"

namespace holler::frame {

// Makes clients that speak the frame protocol, for a broker with this many shards.
server::Broker::MakeSession session_maker(std::size_t shards);

}  // namespace holler::frame
