#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "broker/server/login_queue.h"

namespace holler::server {

// The thread that checks passwords, one at a time. It starts with the first that needs it.
class PasswordChecker {
 public:
  // Both callbacks are called on its thread: `wake` when that shard has answers to take.
  PasswordChecker(std::size_t shards, std::function<void(std::size_t)> wake,
                  std::function<void(std::string_view)> warn);

  // True if the login is known to be right. Otherwise its client's shard gets it back, answered.
  bool check(Login login);
  std::vector<Login> take_answers(std::size_t shard);

 private:
  struct Tray {
    std::atomic<bool> filled = false;
    std::vector<Login> answers;
  };

  void run(const std::stop_token& stop);

  const std::function<void(std::size_t)> wake_;
  const std::function<void(std::string_view)> warn_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  bool has_news_ = false;
  LoginQueue queue_;
  std::vector<Tray> trays_;
  std::jthread thread_;
};

}  // namespace holler::server
