#pragma once

#include <cstddef>
#include <memory>
#include <unordered_map>
#include <vector>

#include "broker/core/buffer/block.h"
#include "broker/core/text/units.h"
#include "broker/net/handles.h"
#include "broker/net/socket.h"

namespace holler::net {

class Connection;

// One thread's event loop, and what its connections share. A turn is poll(), then flush(): output
// waits for the end of the turn, so that a socket gets one write however many messages it has.
class Loop {
 public:
  Loop();

  // Runs the callbacks that are due, first waiting for one if `wait`. If that leaves many sockets
  // to write to, it goes on for a moment while input keeps coming, so that each write carries more.
  void poll(bool wait);

  // Writes to a slice of the connections that have output, those that were just heard from first.
  // A round serves each of them once, and takes several turns if there are very many.
  void flush();
  bool between_rounds() const { return round_.empty(); }
  bool has_output() const { return !round_.empty() || !next_round_.empty(); }

  event_base* base() const { return base_.get(); }
  core::BlockPool& blocks() { return blocks_; }

  // The memory of all output that waits.
  std::size_t output_memory() const { return blocks_.memory_used() + waiting_writes_; }
  // The memory of what was read, and that its handlers were not ready for.
  std::size_t held_input() const { return held_input_; }

 private:
  friend class Connection;

  void note_partial_record();

  static constexpr std::size_t kReadSize = 256 * core::kKiB;

  core::BlockPool blocks_;  // Freeing the base releases the last blocks, so this comes first.
  Handle<event_base> base_;
  std::unique_ptr<char[]> read_buffer_;
  std::size_t held_input_ = 0;
  std::size_t waiting_writes_ = 0;  // What libevent and OpenSSL take while they wait for sockets.
  // Kept here, so that other connections pay nothing for it.
  std::unordered_map<const Connection*, Address> proxied_for_;
  std::vector<Connection*> answering_;
  std::vector<Connection*> round_;
  std::vector<Connection*> next_round_;
  std::size_t served_ = 0;
  std::size_t reads_ = 0;
  std::size_t partial_records_ = 0;  // Begun in this poll.
};

}  // namespace holler::net
