#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "broker/cluster/dialer.h"
#include "broker/cluster/resp.h"
#include "broker/net/connection.h"

namespace holler::cluster {

constexpr std::string_view kStreamKey = "holler:stream";

// The id of an entry in the stream.
struct Position {
  std::uint64_t epoch = 0;  // Chosen when the stream was made.
  std::uint64_t index = 0;  // Rises by one with each entry.

  static std::optional<Position> parse(std::string_view id);
  std::string id() const;
};

// One connection to Valkey, logged in. Commands may be asked at once, and are pipelined. An error
// in reply to any of them is a failure of the link, and so is silence.
class Link final : private net::Connection::Handler {
 public:
  static constexpr int kTicksPerTimeout = 6;

  struct Setup {
    Dialer::Plan plan;
    std::size_t largest_text;
    std::function<void(const std::string& reason)> on_failure;
  };

  Link(net::Loop& loop, const Setup& setup, std::function<void(Value&)> on_value);

  void ask(std::initializer_list<std::string_view> command);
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
  void take(Value& value);

  const Setup& setup_;
  const std::function<void(Value&)> on_value_;
  RespReader reader_;
  std::optional<net::Connection> connection_;
  Dialer dialer_;
  std::string unsent_;  // Until there is a connection.
  std::size_t unanswered_ = 0;
  std::size_t greetings_ = 0;  // The first of those, which are its own.
  int silent_ticks_ = 0;
  bool has_heard_ = false;
  bool paused_ = false;
  bool aborted_ = false;
};

}  // namespace holler::cluster
