#include "client/cli/process/interrupt.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

namespace holler::cli {
namespace {

constexpr pid_t kStarting = -1;  // A child may be running, but its id is not known yet.

std::atomic<int> caught_signal = 0;
std::atomic<int> second_signal = 0;
std::array<std::atomic<pid_t>, kMaxChildren> child_groups{};  // 0 is a free slot.

// While a child is starting it does nothing, and that child's forwarder calls it again.
void end_after_second_signal() {
  const int number = second_signal;
  const auto is_starting = [](const std::atomic<pid_t>& slot) { return slot == kStarting; };
  if (number == 0 || std::ranges::any_of(child_groups, is_starting)) return;
  for (const std::atomic<pid_t>& slot : child_groups) {
    if (const pid_t group = slot; group > 0) ::kill(-group, number);
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void on_interrupt(int number) {
  if (caught_signal.exchange(number) == 0) return;
  second_signal = number;
  end_after_second_signal();
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  // Without SA_RESTART, so that a write to a full pipe returns.
  action.sa_handler = on_interrupt;
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

InterruptForwarder::InterruptForwarder() {
  for (std::atomic<pid_t>& slot : child_groups) {
    if (pid_t none = 0; !slot.compare_exchange_strong(none, kStarting)) continue;
    slot_ = &slot;
    return;
  }
}

void InterruptForwarder::set_group(pid_t group) {
  if (slot_ != nullptr) *slot_ = group;
  end_after_second_signal();
}

bool interrupted() { return caught_signal != 0; }

void die_if_interrupted() {
  if (interrupted()) std::raise(caught_signal);
}

}  // namespace holler::cli
