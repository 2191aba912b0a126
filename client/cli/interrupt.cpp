#include "client/cli/interrupt.h"

#include <atomic>
#include <csignal>

namespace holler::cli {
namespace {

std::atomic<int> caught = 0;

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught = number; };
  // Without SA_RESTART, so that a write to a full pipe returns.
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

bool interrupted() { return caught != 0; }

void die_if_interrupted() {
  if (interrupted()) std::raise(caught);
}

}  // namespace holler::cli
