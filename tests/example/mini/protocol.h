#pragma once

#include "broker/session/protocol.h"

namespace holler::mini {

session::Protocol protocol();

}  // namespace holler::mini
