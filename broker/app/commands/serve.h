#pragma once

#include "broker/app/settings/options.h"

namespace holler::app {

// Runs the broker until a signal stops it, and returns the exit status.
int serve(const Sources& sources);

}  // namespace holler::app
