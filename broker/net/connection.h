#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/core/text/units.h"
#include "broker/net/events.h"
#include "broker/net/framed_io.h"
#include "broker/net/handles.h"
#include "broker/net/outbox.h"
#include "broker/net/socket.h"
#include "broker/net/stream.h"

namespace holler::net {

class Loop;

// One socket, used only on its loop's thread. It wraps a bufferevent, with two shortcuts for speed:
// a read that fills libevent's 4 KiB continues into the loop's large buffer, and output goes
// straight to the socket until that is full. With TLS or a framing, output is encoded a piece at a
// time, so a backlog is never copied whole.
//
// Its owner may destroy it after on_closed, or when the loop will not run again.
class Connection {
 public:
  class Handler {
   public:
    // Returns how many bytes it used. The rest is held, and offered again with the next input or
    // by offer_input().
    virtual std::size_t on_input(std::string_view bytes) = 0;
    // The peer sends no more, and all its input has been used. offer_input() repeats this.
    virtual void on_input_end() = 0;
    virtual void on_written() = 0;
    virtual void on_closed() = 0;
    // Called when hand_over() succeeds. on_closed follows.
    virtual void on_handed_over(Stream stream) = 0;
    // If not, the connection reads only a little at a time.
    virtual bool has_room_for_input() const = 0;

   protected:
    ~Handler() = default;
  };

  Connection(Loop& loop, Stream stream, Handler& handler);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void set_paused(bool paused);
  // Calls on_input even if nothing is held.
  void offer_input();
  bool has_input_ended() const {
    return input_ended_ || (framed_io_ && framed_io_->framing().has_input_ended());
  }

  // The memory of the input that the handler has not used.
  std::size_t held_input_memory() const { return held_memory_; }
  // TLS has read part of a record, and keeps buffers for it. on_written follows any change.
  bool has_partial_record() const { return has_partial_record_; }

  // Each call sends whole lines or frames. Ignored once the connection is closing.
  void send(std::string_view bytes);
  void send(std::string_view prefix, const core::Block& body);
  // Moves the first lines or frames of `waiting` to the output, and returns their size.
  std::size_t send_from(Outbox& waiting);

  std::size_t backlog() const {
    return outbox_.size() + pending_write_ + (framed_io_ ? framed_io_->pending_output() : 0);
  }
  // How much the peer has received so far.
  std::uint64_t bytes_taken() const;
  bool has_peer_received_all() const;
  // Offsets in the output. Bytes before bytes_written() have been freed, and bytes after
  // bytes_begun() can still be discarded.
  std::uint64_t bytes_written() const { return bytes_written_; }
  std::uint64_t bytes_begun() const { return bytes_written_ + backlog() - outbox_.size(); }
  // A write has failed, so the peer is gone.
  bool has_lost_output() const { return has_lost_output_; }
  // Drops the backlog, except for the rest of the line or frame that is being written.
  void discard_backlog();

  bool is_open() const { return state_ == State::kOpen; }
  // Sends the backlog, ends the stream, and waits a moment for the peer to do the same, since
  // closing on unread input would send a reset that can overtake the last bytes.
  void close();
  // As close(), but gives up on the backlog after `deadline`.
  void close_within(core::Duration deadline);
  // A later close() then leaves it to the peer to end the stream, unless that takes a second.
  void let_peer_close_first() { peer_closes_first_ = true; }
  void abort();
  // Sends what the socket takes at once, and aborts.
  void close_now();
  // Sends the backlog, and then gives up the stream with the input that has not been used.
  void hand_over();

  // Null if there is none.
  Framing* framing() const { return framed_io_ ? &framed_io_->framing() : nullptr; }
  std::string peer() const;
  // Behind a proxy, this is the address of the proxy's client.
  Address peer_address() const;
  void set_proxied_for(const Address& client);

  // These two are for Loop, and return the bytes written. service() also advances a close, and
  // calls the handler.
  std::size_t write_out();
  std::size_t service();

 private:
  enum class State : std::uint8_t { kOpen, kHandingOver, kClosing, kLingering, kClosed };

  int socket() const;
  ssl_st* tls_session() const;
  std::optional<Address> proxied_for() const;
  evbuffer* held_input() const;
  void on_readable();
  void read_soon();

  void on_event(short what);
  void after_input(std::size_t held);
  void set_held(std::size_t held);
  void update_reading();
  void watch_tls_reads();

  bool accepts_output();
  void schedule();

  std::size_t write_in_pieces();
  bool has_next_piece();

  std::size_t write_piece(std::string_view bytes);
  void end_output();
  Stream release_stream();
  void write_when_ready(core::Block block, std::size_t offset);
  void set_pending_write(std::size_t size);
  void fail_output();

  Loop& loop_;
  Handler& handler_;
  Handle<bufferevent> bufferevent_;
  std::unique_ptr<Timer> deadline_;
  std::unique_ptr<FramedIo> framed_io_;
  Outbox outbox_;
  std::uint64_t bytes_written_ = 0;
  std::size_t pending_write_ = 0;  // Bytes in the bufferevent, ahead of the outbox.
  std::uint32_t held_bytes_ = 0;
  std::uint32_t held_memory_ = 0;
  State state_ = State::kOpen;
  bool uses_tls_;
  bool is_paused_ = false;
  bool is_reading_ = false;
  bool input_ended_;
  bool has_lost_output_ = false;
  bool is_scheduled_ = false;
  bool peer_closes_first_ : 1 = false;
  bool has_partial_record_ : 1 = false;
};

}  // namespace holler::net
