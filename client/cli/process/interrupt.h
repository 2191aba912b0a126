#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>

// Ctrl-C and SIGTERM, for commands that have something to finish before they end.
namespace holler::cli {

// The longest that any wait may go without checking interrupted().
inline constexpr std::chrono::milliseconds kPollInterval{100};

// From now on the first signal only sets interrupted(). A second one ends the process.
void catch_interrupts();
bool interrupted();
// Dies of the signal that was caught, if any, which tells a shell that the work is unfinished.
void die_if_interrupted();

inline constexpr std::size_t kMaxChildren = 256;

// While it lives, the second signal goes to a child's process group too. It is made before the
// child is started, so that no signal slips in between. There may be kMaxChildren.
class InterruptForwarder {
 public:
  InterruptForwarder();
  InterruptForwarder(const InterruptForwarder&) = delete;
  InterruptForwarder& operator=(const InterruptForwarder&) = delete;
  ~InterruptForwarder() { set_group(0); }

  void set_group(pid_t group);

 private:
  std::atomic<pid_t>* slot_ = nullptr;
};

// Thrown after an interrupt, so that destructors close the client and remove temporary files before
// main() calls die_if_interrupted().
struct Interrupted : std::exception {};

}  // namespace holler::cli
