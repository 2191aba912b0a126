#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/output_room.h"

namespace holler::engine {

// The backup that one client is reading. It does a step in each group, so that other clients go on.
class Backups {
 public:
  Backups(Catalog& catalog, BufferedStore& disk, Events& events, OutputRoom& output)
      : catalog_(catalog), disk_(disk), events_(events), output_(output) {}

  // Unless it is refused, step() answers it.
  core::Refusal read(const Command& command, bool from_start);
  // Before anything is changed in the next group.
  void step();
  // If this client is the reader.
  void end(core::ClientId client, const core::Error& error);
  void fail(const core::Error& error) { end(reader_, error); }

  // Whether step() has work, other than waiting for room to send its result.
  bool is_busy() const { return ticket_ && !waits_for_output_; }

 private:
  Catalog& catalog_;
  BufferedStore& disk_;
  Events& events_;
  OutputRoom& output_;
  std::unique_ptr<Backup> backup_;
  core::ClientId reader_ = 0;
  std::optional<std::uint64_t> ticket_;
  bool waits_for_output_ = false;
};

}  // namespace holler::engine
