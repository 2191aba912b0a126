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

// One thread's event loop, and the scheduler of its connections' writes. Each iteration is poll(),
// then flush(). Output waits for flush(), so that a socket gets one write however many messages
// it has. Only its own thread may use it, and it must outlive its connections.
class Loop {
 public:
  static constexpr std::size_t kReadBufferSize = 256 * core::kKiB;

  // State that is kept once for all connections, so that an idle one stays small.
  struct ConnectionState {
    std::unique_ptr<char[]> read_buffer = std::make_unique_for_overwrite<char[]>(kReadBufferSize);
    std::size_t held_input_memory = 0;
    std::size_t pending_write_memory = 0;  // In libevent and OpenSSL, while sockets are full.
    std::size_t consumed_reads = 0;        // Reads that a handler used up at once.
    std::unordered_map<const Connection*, Address> proxied_clients;
  };

  Loop();

  // Runs the callbacks that are due, first waiting for one if `wait`. If that leaves many sockets
  // to write to, it goes on for a moment while input keeps coming, so that each write carries more.
  void poll(bool wait);

  // Writes output. A round serves every scheduled connection once. With very many, it is spread
  // over several calls, so that input is read in between.
  void flush();
  bool between_rounds() const { return round_.empty(); }
  bool has_output() const { return !round_.empty() || !next_round_.empty(); }

  event_base* base() const { return base_.get(); }
  core::BlockPool& blocks() { return blocks_; }

  // The memory of all output that has not been written.
  std::size_t output_memory() const {
    return blocks_.memory_used() + connections_.pending_write_memory;
  }
  // The memory of all input that handlers have not used.
  std::size_t held_input() const { return connections_.held_input_memory; }

  // The rest is for Connection.
  ConnectionState& connections() { return connections_; }
  // Has the next round call Connection::service().
  void schedule(Connection& connection) { next_round_.push_back(&connection); }
  // Has the next flush() write to it ahead of the round, because its peer awaits a response.
  void write_first(Connection& connection) { write_first_.push_back(&connection); }
  void count_partial_tls_record();

 private:
  core::BlockPool blocks_;  // Freeing the base releases the last blocks, so this comes first.
  Handle<event_base> base_;
  ConnectionState connections_;
  std::vector<Connection*> write_first_;
  std::vector<Connection*> round_;
  std::vector<Connection*> next_round_;
  std::size_t served_count_ = 0;     // Connections of `round_`.
  std::size_t partial_records_ = 0;  // Begun in this poll.
};

}  // namespace holler::net
