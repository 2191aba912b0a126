#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "broker/auth/login_queue.h"

namespace holler::auth {

// The thread that checks passwords, one at a time. It starts with the first that needs it.
class PasswordChecker {
 public:
  // Both callbacks are called on its thread: `wake` when that shard has results to take.
  PasswordChecker(std::size_t shards, std::function<void(std::size_t)> wake,
                  std::function<void(std::string_view)> warn);

  // True if the login is known to be correct. Otherwise take_results() returns it later.
  bool check(LoginAttempt login);
  std::vector<LoginAttempt> take_results(std::size_t shard);

 private:
  struct Results {
    std::atomic<bool> has_any = false;
    std::vector<LoginAttempt> attempts;
  };

  void run(const std::stop_token& stop);

  const std::function<void(std::size_t)> wake_;
  const std::function<void(std::string_view)> warn_;
  std::mutex mutex_;
  std::condition_variable_any attempt_added_;
  bool has_new_attempts_ = false;
  LoginQueue queue_;
  std::vector<Results> results_;
  std::jthread thread_;
};

}  // namespace holler::auth
