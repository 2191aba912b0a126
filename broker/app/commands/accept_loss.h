#pragma once

#include "broker/app/settings/options.h"

namespace holler::app {

// Marks a store that has lost commits as usable again, and prints what was lost.
void accept_loss(const Options& options);

}  // namespace holler::app
