#pragma once

#include "broker/app/settings/options.h"

namespace holler::app {

// Copies the store in the data directory into PostgreSQL, and prints what that was.
void migrate_store(const Options& options);

}  // namespace holler::app
