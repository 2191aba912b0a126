#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "broker/cluster/valkey/connector.h"
#include "broker/cluster/valkey/resp.h"
#include "broker/net/connection.h"

namespace holler::cluster {

constexpr std::string_view kStreamKey = "holler:stream";

// The id of an entry in the stream.
struct StreamId {
  std::uint64_t epoch = 0;  // Chosen when the stream was made.
  std::uint64_t index = 0;  // Rises by one with each entry.

  static std::optional<StreamId> parse(std::string_view id);
  std::string text() const;
};

// One logged-in connection to Valkey, on the bridge's thread. Commands may be sent before it is
// established, and are pipelined. An error reply or a timeout fails the connection.
class ValkeyConnection final : private net::Connection::Handler {
 public:
  static constexpr int kTicksPerTimeout = 6;

  struct Setup {
    Connector::Target target;
    std::size_t max_string_size;
    std::function<void(const std::string& reason)> on_failure;
  };

  ValkeyConnection(net::Loop& loop, const Setup& setup, std::function<void(RespValue&)> on_value);

  void send_command(std::initializer_list<std::string_view> command);
  void set_paused(bool paused);
  void tick();
  void fail(const std::string& reason);
  // No callback follows. It may be destroyed once its loop has no output.
  void abort();

 private:
  std::size_t on_input(std::string_view bytes) override;
  void on_input_end() override;
  void on_written() override;
  void on_closed() override { on_input_end(); }
  void on_handed_over(net::Stream /*stream*/) override {}
  bool has_room_for_input() const override { return true; }

  void send(std::string_view bytes);
  void on_value(RespValue& value);

  const Setup& setup_;
  const std::function<void(RespValue&)> on_value_;
  RespReader reader_;
  std::optional<net::Connection> connection_;
  Connector connector_;
  std::string unsent_;  // Until there is a connection.
  std::size_t pending_replies_ = 0;
  std::size_t login_replies_ = 0;  // The first of the pending replies: AUTH and SELECT.
  int silent_ticks_ = 0;
  bool has_received_ = false;
  bool paused_ = false;
  bool aborted_ = false;
};

}  // namespace holler::cluster
