#pragma once

#include <sys/types.h>

#include <chrono>
#include <exception>

// Ctrl-C and SIGTERM, for commands that have something to finish before they end.
namespace holler::cli {

// The longest that any wait may go without a look at interrupted().
inline constexpr std::chrono::milliseconds kTick{100};

// From now on the first signal only sets interrupted(). A second one ends the process.
void catch_interrupts();
bool interrupted();
// The second signal ends that process group too. 0 is none.
void pass_second_interrupt_to(pid_t group);
// Dies of the signal that was caught, if any, which tells a shell that the work is unfinished.
void die_if_interrupted();

// Thrown after an interrupt, to die of it once the stack is unwound: a client has then said
// goodbye, and a temporary file is gone.
struct Unfinished : std::exception {};

}  // namespace holler::cli
