#pragma once

#include <vector>

#include "broker/session/protocol.h"

namespace holler::app {

// Makes the protocols that a broker serves, each with new settings at their defaults. The first is
// the line protocol, from whose port the others count theirs.
using MakeProtocols = std::vector<session::Protocol> (*)();

// Those of hollerd.
std::vector<session::Protocol> built_in_protocols();

}  // namespace holler::app
