#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/core/error.h"

namespace holler::session {

// A client's share of its thread's time and of the broker's memory.
//
// In each round of the event loop a client gets a work budget, measured in the bytes that could be
// copied in that time. Publishing and sending are charged for it; a session adds its own work.
class FlowControl {
 public:
  // False when on_input() must return: the budget is spent, or the client has to wait.
  bool may_continue() const { return work_left_ > 0; }
  void spend(std::size_t bytes) { work_left_ -= static_cast<std::int64_t>(bytes); }
  // Has on_input() called in a later round, with the input that it left, if any.
  virtual void resume_later() = 0;

  // The client is to publish no more until its subscribers catch up or memory is freed.
  virtual bool is_paused() const = 0;
  // The broker is not handling the client's input, so no timeout should be held against it.
  virtual bool is_input_suspended() const = 0;

  // Reports the size of the incomplete line or frame, and whether it began since the last report.
  virtual void set_unfinished_input(std::size_t bytes, bool is_new) = 0;
  // Reports output that waits in the session. It counts as part of the backlog.
  virtual void set_withheld_output(std::size_t bytes) = 0;
  virtual std::size_t withheld_output() const = 0;
  // Reports the memory of what the client has set up, such as channels. It counts toward the share
  // for subscriptions, and growth is refused when that is full.
  virtual core::Refusal set_session_memory(std::size_t bytes) = 0;
  // How much more session memory all sessions together may use for input that they cannot run yet.
  virtual std::size_t room_to_read_ahead() const = 0;

 protected:
  ~FlowControl() = default;
  void set_budget(std::size_t bytes) { work_left_ = static_cast<std::int64_t>(bytes); }

 private:
  std::int64_t work_left_ = 0;
};

}  // namespace holler::session
