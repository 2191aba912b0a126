#pragma once

#include "client/cli/command.h"

namespace holler::cli {

// Says on standard error if the listing is not whole.
Storage read_storage(const Context& context);

// One line for people, with the settings written as flags take them.
std::string describe(const QueueInfo& queue, const Output& output);
std::string describe(const KeepRule& rule, const Output& output);

}  // namespace holler::cli
