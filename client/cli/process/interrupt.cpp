#include "client/cli/process/interrupt.h"

#include <atomic>
#include <csignal>

namespace holler::cli {
namespace {

std::atomic<int> caught_signal = 0;
std::atomic<pid_t> child_group = 0;

void on_interrupt(int number) {
  if (caught_signal.exchange(number) == 0) return;
  if (const pid_t group = child_group; group != 0) ::kill(-group, number);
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

void forward_second_interrupt_to(pid_t group) { child_group = group; }

bool interrupted() { return caught_signal != 0; }

void die_if_interrupted() {
  if (interrupted()) std::raise(caught_signal);
}

}  // namespace holler::cli
