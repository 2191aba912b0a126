#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "client/src/net/event_loop.h"
#include "holler/error.h"

namespace holler::detail {

// Calls Options::get_token on another thread, so that a slow one holds up no I/O.
class TokenSource {
 public:
  // One call. Its token and its failure may be read once it is done.
  struct Call {
    std::string token;
    std::optional<Error> failure;
    std::atomic<bool> is_done = false;
  };

  // `waker` is woken when a call is done.
  TokenSource(std::function<std::string()> get_token, std::shared_ptr<Waker> waker);

  // Whether the application has given a function.
  bool exists() const { return exists_; }
  // For the I/O thread. Starts a call, or returns the one that is running.
  std::shared_ptr<const Call> ask();
  // Once the I/O thread has ended. Releases the function, and waits for a running call unless this
  // comes from within it.
  void close();

 private:
  using Function = std::function<std::string()>;

  const bool exists_;
  const std::shared_ptr<Waker> waker_;
  std::mutex mutex_;  // For the rest.
  std::shared_ptr<Function> get_token_;
  std::shared_ptr<Call> latest_;
  std::thread::id latest_thread_;
};

}  // namespace holler::detail
