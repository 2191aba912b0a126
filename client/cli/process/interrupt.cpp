#include "client/cli/process/interrupt.h"

#include <array>
#include <atomic>
#include <csignal>

namespace holler::cli {
namespace {

std::atomic<int> caught_signal = 0;
std::array<std::atomic<pid_t>, kMaxChildren> child_groups{};  // 0 is a free slot.

void on_interrupt(int number) {
  if (caught_signal.exchange(number) == 0) return;
  for (const std::atomic<pid_t>& slot : child_groups) {
    if (const pid_t group = slot; group != 0) ::kill(-group, number);
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  // Without SA_RESTART, so that a write to a full pipe returns.
  action.sa_handler = on_interrupt;
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

InterruptForwarder::InterruptForwarder(pid_t group) {
  for (std::atomic<pid_t>& slot : child_groups) {
    if (pid_t none = 0; !slot.compare_exchange_strong(none, group)) continue;
    slot_ = &slot;
    return;
  }
}

InterruptForwarder::~InterruptForwarder() {
  if (slot_ != nullptr) *slot_ = 0;
}

bool interrupted() { return caught_signal != 0; }

void die_if_interrupted() {
  if (interrupted()) std::raise(caught_signal);
}

}  // namespace holler::cli
