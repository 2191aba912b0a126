#pragma once

#include <cstdint>
#include <list>
#include <utility>

#include "broker/protocols/amqp/codec/methods.h"

namespace holler::amqp {

// Numbers a channel's publishes from 1, and works out which of them may be confirmed. Confirms go
// out in order, so a publish that needs no storage still waits for earlier ones that do.
class ConfirmTracker {
 public:
  // Until confirm.select it makes no acks. Enabling restarts the numbers, and needs is_idle().
  void enable() {
    if (!is_enabled_) *this = {};
    is_enabled_ = true;
  }
  void disable() { is_enabled_ = false; }
  bool is_enabled() const { return is_enabled_; }

  // Returns its number.
  std::uint64_t add_publish() { return ++published_; }
  // The latest publish needs no answer from the engine.
  void accept_latest() {
    if (is_idle()) {
      accept_up_to(published_);
    } else {
      unanswered_.back() = published_;
    }
  }
  // The publishes since the last command were sent to the engine in one command.
  void add_command() { unanswered_.push_back(published_); }
  // The oldest command was answered. Its publishes are accepted, unless they have been rejected.
  void finish_command() {
    answered_ = unanswered_.front();
    unanswered_.pop_front();
    accept_up_to(answered_);
  }
  void accept_up_to(std::uint64_t last) {
    if (is_enabled_ && last > accepted_) accepted_ = last;
  }
  // All before `first` must have been confirmed, because the nack may cover them too.
  BasicNack reject(std::uint64_t first, std::uint64_t last) {
    accepted_ = confirmed_ = last;
    return {last, last > first, false};
  }

  bool has_ack() const { return accepted_ > confirmed_; }
  // One ack for all that were accepted since the last.
  BasicAck take_ack() { return {accepted_, accepted_ - std::exchange(confirmed_, accepted_) > 1}; }

  bool is_idle() const { return unanswered_.empty(); }
  std::uint64_t published() const { return published_; }
  // The last publish that finish_command() has covered.
  std::uint64_t answered() const { return answered_; }

 private:
  bool is_enabled_ = false;
  std::uint64_t published_ = 0;
  std::uint64_t answered_ = 0;
  std::uint64_t accepted_ = 0;           // All up to here have their outcome,
  std::uint64_t confirmed_ = 0;          // and the client has been told up to here.
  std::list<std::uint64_t> unanswered_;  // For each command, the last publish that waits for it.
};

}  // namespace holler::amqp
