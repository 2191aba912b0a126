#pragma once

#include <chrono>
#include <thread>

namespace holler::test {

// How long any wait may take. Only a failing test waits this long, so it suits a loaded machine.
inline constexpr std::chrono::seconds kWaitTimeout{30};

// Polls `condition` until it holds; false if it never did.
template <typename Condition>
[[nodiscard]] bool wait_until(Condition condition, std::chrono::seconds patience = kWaitTimeout) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace holler::test
