#pragma once

#include <sys/types.h>

#include <chrono>
#include <exception>

// Ctrl-C and SIGTERM, for commands that have something to finish before they end.
namespace holler::cli {

// The longest that any wait may go without checking interrupted().
inline constexpr std::chrono::milliseconds kPollInterval{100};

// From now on the first signal only sets interrupted(). A second one ends the process.
void catch_interrupts();
bool interrupted();
// The second signal ends that process group too. 0 is none.
void forward_second_interrupt_to(pid_t group);
// Dies of the signal that was caught, if any, which tells a shell that the work is unfinished.
void die_if_interrupted();

// Thrown after an interrupt, so that destructors close the client and remove temporary files before
// main() calls die_if_interrupted().
struct Interrupted : std::exception {};

}  // namespace holler::cli
