#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "client/src/login/token_source.h"
#include "client/src/receive/callback_queue.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// Replaces a connection's token before it ends. It runs on the I/O thread, and never waits.
class TokenRenewer {
 public:
  // Set in the id of its frames. The answer to a frame with exactly this id is ignored.
  static constexpr std::uint64_t kTokenId = std::uint64_t{1} << 59U;

  TokenRenewer(TokenSource& source, CallbackQueue& callbacks, Duration longest_retry_delay)
      : source_(source), callbacks_(callbacks), longest_retry_delay_(longest_retry_delay) {}

  // `token_end` is empty if the connection has no token.
  void on_connected(std::optional<Deadline> token_end);
  // The old connection stays for a while, so the token that ends first sets the time.
  void on_moved(std::optional<Deadline> token_end);

  // Call after each wait of the loop, which must end by next_step(). Returns a frame to send, if
  // there is a new token.
  std::optional<v1::ClientFrame> step();
  Deadline next_step() const { return ask_at_; }
  void on_result(const v1::Result& result);

 private:
  void schedule(Duration longest_delay);
  void fail(const Error& cause);

  TokenSource& source_;
  CallbackQueue& callbacks_;
  const Duration longest_retry_delay_;
  Deadline token_end_ = Deadline::max();
  Deadline ask_at_ = Deadline::max();  // The maximum while a renewal is under way.
  std::shared_ptr<const TokenSource::Call> call_;
  std::uint64_t awaited_id_ = kTokenId + 1;
  std::string last_reported_;
};

}  // namespace holler::detail
