#pragma once

#include "broker/protocols/http/settings.h"
#include "broker/runtime/broker.h"

namespace holler::http {

// Makes the clients of the HTTP port.
runtime::Broker::MakeSession session_maker(Settings settings);

}  // namespace holler::http
