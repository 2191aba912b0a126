#pragma once

#include <chrono>

// Ctrl-C and SIGTERM, for commands that have something to finish before they end.
namespace holler::cli {

// The longest that any wait may go without a look at interrupted().
inline constexpr std::chrono::milliseconds kTick{100};

// From now on the first signal only sets interrupted(). A second one ends the process.
void catch_interrupts();
bool interrupted();
// Dies of the signal that was caught, if any, which tells a shell that the work is unfinished.
void die_if_interrupted();

}  // namespace holler::cli
