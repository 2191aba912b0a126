#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/cluster/entry.h"
#include "broker/cluster/sequence_tracker.h"
#include "broker/cluster/valkey/connection.h"

namespace holler::cluster {

// Reads the stream from a cursor. It reports each entry of another broker once, and a gap wherever
// entries may be missing. Runs on the bridge's thread.
class StreamReader {
 public:
  struct Setup {
    std::uint64_t own_sender;
    std::size_t max_payload;
    PropertiesCheck are_properties;
    core::Duration block_time;
    std::function<void()> on_reading;  // At the first reply on a connection.
    // Including heartbeats, and this broker's own markers.
    std::function<void(std::shared_ptr<const Entry>)> on_entry;
    std::function<void(std::string_view cause)> on_gap;
    // Entries of this sender have been lost. It is called before the next one is reported.
    std::function<void(std::uint64_t sender)> on_loss;
  };

  StreamReader(net::Loop& loop, Setup setup);

  // `joined` is an entry that this broker has just appended.
  void attach(ValkeyConnection& connection, StreamId joined);
  void detach();
  void on_reply(RespValue& value);
  void on_own_append(StreamId id, std::size_t bytes, bool is_read_back);
  // Whether all entries up to this one of the same stream have been reported.
  bool has_read(StreamId id) const { return cursor_ && cursor_->index >= id.index; }

 private:
  void finish_entry();
  void accept(std::unique_ptr<Entry> entry);
  void read_next();
  void skip_own_entries();

  const Setup setup_;
  ValkeyConnection* connection_ = nullptr;
  std::optional<StreamId> cursor_;
  std::optional<std::string> run_id_;  // Of the server that stored the entries up to the cursor.
  SequenceTracker sequences_;
  std::vector<RespValue> entry_fields_;  // Of the entry being read.
  bool has_reply_ = false;
  bool read_pending_ = false;
  std::size_t largest_entry_ = core::kMiB;  // A decaying maximum.

  std::deque<std::uint64_t> own_indexes_;  // Of this broker's entries beyond the cursor.
  std::size_t own_bytes_ = 0;              // Appended since the last read.
  std::uint64_t newest_own_ = 0;
  std::uint64_t expected_index_ = 0;  // The pending read must not come back empty before this.
  net::Timer pause_timer_;
};

}  // namespace holler::cluster
