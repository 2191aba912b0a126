#pragma once

#include <cstddef>
#include <string_view>

#include "broker/core/error.h"
#include "broker/engine/api/events.h"
#include "broker/session/sinks.h"

namespace holler::session {

// What a protocol implements for one connection. The broker owns it, calls it on one thread only,
// and never destroys it during a call. It acts through its SessionContext.
class Session {
 public:
  virtual ~Session() = default;

  // Handles input while FlowControl::may_continue(), and returns how many bytes it used. The rest
  // is offered again.
  virtual std::size_t on_input(std::string_view input) = 0;
  // The client sends no more, and all its input has been used. Repeated after resume_later().
  virtual void on_end_of_input() = 0;
  // Writes the last thing that the client is told before the connection closes.
  virtual void write_final_error(const core::Error& error) = 0;

  // Where deliveries go. The answer must not change.
  virtual Sinks sinks() { return {}; }

  // The connection is about to close. Output that the session withholds is to be sent or dropped.
  virtual void on_closing(bool /*discard_backlog*/) {}
  // The connection has closed, though its socket may linger, so this is the time to free buffers.
  // Always called, exactly once, and never within on_input().
  virtual void on_closed() {}

  // The result of Login::log_in(). The code is `auth` if it was wrong, and `limit` to try later.
  virtual void on_login(const core::Refusal& /*refusal*/) {}
  // Whether its next input brings its own login. If so, a token that ends only logs it out.
  virtual bool is_between_logins() const { return false; }
  // Called when the client is first admitted, after a login, after a change of namespace, and after
  // a reload of the users.
  virtual void on_rights_changed() {}
  // The broker has begun to drain. A later connection has to ask SessionContext::drain_time_left().
  virtual void on_draining() {}

  // FlowControl::is_paused() has changed.
  virtual void on_paused() {}
  virtual void on_resumed() {}
  // Its publishes have begun or ceased to wait for room in storage. See
  // engine::Publish::waits_for_room.
  virtual void on_storage_blocked(const engine::Blocked& /*blocked*/) {}
};

}  // namespace holler::session
