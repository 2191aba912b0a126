#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "broker/engine/lane/lane.h"

namespace holler::engine {

// The backup that one client is reading. It takes one step in each group of the durable lane, so
// that other clients are served meanwhile.
class Backups {
 public:
  explicit Backups(Lane& durable_lane) : durable_lane_(durable_lane) {}

  // The store must be usable. Unless this refuses, step() answers the command.
  Refusal read(const Submission& from, bool from_start);
  // Called before anything is changed in a group.
  void step();
  bool is_read_by(ClientId client) const {
    return client == reader_ && (backup_ || pending_command_);
  }
  // If this client is the reader.
  void end(ClientId client, const Error& error);
  void fail(const Error& error) { end(reader_, error); }
  // Whether step() has work, other than waiting for the output budget.
  bool is_busy() const { return pending_command_ && !waits_for_output_; }

 private:
  Lane& durable_lane_;
  std::unique_ptr<store::Backup> backup_;
  ClientId reader_ = 0;
  std::optional<std::uint64_t> pending_command_;
  bool waits_for_output_ = false;
};

}  // namespace holler::engine
