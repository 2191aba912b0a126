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

// The threads that check passwords. Each starts when there is first work for it.
class PasswordChecker {
 public:
  // The callbacks are called on any thread.
  struct Setup {
    std::size_t shards = 1;
    std::size_t max_threads = 1;
    std::function<void(std::size_t)> wake;  // That shard has results to take.
    std::function<void(std::string_view)> warn;
    // One hash is outside the memory budget, and those that run beside it are within.
    std::function<bool(std::size_t bytes)> can_borrow_memory;
    std::function<void(std::size_t bytes)> set_borrowed_memory;
  };

  explicit PasswordChecker(Setup setup);
  ~PasswordChecker();

  // True if the login is known to be correct. Otherwise take_results() returns it later.
  bool check(LoginAttempt login);
  // These two are as in LoginQueue. After either, the result may still come.
  void note_hang_up(core::ClientId client);
  void cancel(core::ClientId client);
  std::vector<LoginAttempt> take_results(std::size_t shard);

 private:
  struct Results {
    std::atomic<bool> has_any = false;
    std::vector<LoginAttempt> attempts;
  };

  void run();
  void hash(LoginAttempt login, std::unique_lock<std::mutex>& lock);
  void log_failure(const LoginAttempt& login) const;
  // `mutex_` must be held for these two.
  void request_thread();
  void set_hashing_count(std::size_t count);

  const Setup setup_;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  LoginQueue queue_;
  std::size_t hashing_count_ = 0;
  bool is_stopping_ = false;
  std::vector<Results> results_;
  std::vector<std::jthread> threads_;
};

}  // namespace holler::auth
