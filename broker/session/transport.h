#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "broker/core/error.h"
#include "broker/net/connection.h"
#include "broker/net/framing.h"
#include "broker/net/loop.h"
#include "broker/net/socket.h"
#include "broker/net/stream.h"
#include "broker/session/batch_buffer.h"

namespace holler::session {

// A session's connection: writing to it, describing it and closing it.
class Transport {
 public:
  bool is_open() const { return connection_.is_open(); }
  const net::Connection& connection() const { return connection_; }
  virtual net::Loop& loop() = 0;

  // Sends an answer or a notice, and charges it to the client's work budget.
  virtual void send(std::string_view bytes) = 0;
  // For output that is accounted for elsewhere, such as what a sink writes.
  net::Connection& output() {
    batch_.flush();
    return connection_;
  }

  // Closes once storage has answered the client's commands and all output has been sent.
  void close() { close_with(std::nullopt); }
  // The same, with Session::write_final_error() last.
  void close(const core::Error& error) { close_with(error); }
  // close() has been called, and waits for storage's answers.
  virtual bool is_closing() const = 0;
  // Logs the error, drops the backlog and closes.
  virtual void cut_off(const core::Error& error) = 0;
  // The coming close is no failure of the client's, so its unfinished jobs are charged no attempt.
  virtual void mark_close_orderly() = 0;
  // Sends the backlog, ends this session, and gives the connection, its login and all unused input
  // to the protocol that has this WebSocket path. It closes if there is none.
  virtual void hand_over(std::string_view websocket_path,
                         std::unique_ptr<net::Framing> framing) = 0;

  // What logs and listings call the client.
  virtual core::Refusal set_name(std::string_view name) = 0;
  // Names the client that a proxy speaks for from now on, for logs, listings and limits.
  virtual void set_peer(const net::Address& address) = 0;
  // Logs "refused ADDRESS: reason", at most a few times a minute.
  virtual void log_refusal(std::string_view reason) = 0;

 protected:
  Transport(net::Loop& loop, net::Stream stream, net::Connection::Handler& handler,
            BatchBuffer& batch)
      : connection_(loop, std::move(stream), handler), batch_(batch) {}
  ~Transport() = default;

  // Unlike output(), it leaves the open batch alone, which may be another client's.
  net::Connection& mutable_connection() { return connection_; }
  virtual void close_with(const core::Refusal& final_error) = 0;

 private:
  net::Connection connection_;
  BatchBuffer& batch_;
};

}  // namespace holler::session
