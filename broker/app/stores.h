#pragma once

#include "broker/app/log.h"
#include "broker/app/settings/options.h"
#include "broker/server/broker.h"

namespace holler::app {

// How the broker opens its stores: the durable one in SQLite or PostgreSQL, and the one in memory.
// Both arguments must outlive the broker.
server::Stores stores_for(const Options& options, Log& log);

}  // namespace holler::app
