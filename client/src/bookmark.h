#pragma once

#include <cstdint>
#include <optional>

#include "client/src/batch.h"
#include "holler/options.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// How far a subscription has read in history, so that it can go on from there. Methods that return
// a bool say whether messages may have been missed.
class Bookmark {
 public:
  explicit Bookmark(const SubscribeOptions& start);

  void fill(v1::Subscribe& subscribe) const;
  // The broker answered `gap`: ask for all that remains, and pass over what was seen.
  void fall_back() { falling_back_ = true; }
  void on_subscribed(const v1::Result& result);

  bool has_seen(const Message& message) const {
    return message.seq() != 0 && message.seq() <= resumed_at_;
  }
  [[nodiscard]] bool note(const Batch& batch);
  // The replay is over. Resuming from before `seq` would meet any gap that it told of again.
  void on_passed(std::uint64_t seq);
  void on_disconnected();

 private:
  std::optional<std::uint64_t> last_;
  std::optional<std::uint64_t> seen_;   // Nothing up to here is still due.
  std::optional<std::uint64_t> start_;  // The seq after which the broker began to deliver.
  std::uint64_t resumed_at_ = 0;
  bool falling_back_ = false;
};

}  // namespace holler::detail
