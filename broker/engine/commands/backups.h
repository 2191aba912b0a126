#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "broker/engine/catalog/client_rights.h"
#include "broker/engine/lane/lane.h"

namespace holler::engine {

// The backup that one client is reading. It takes one step in each group of the durable lane, so
// that other clients are served meanwhile. Another client may take the place of a reader that is
// idle, and a backup of the whole broker that of one namespace.
class Backups {
 public:
  Backups(Lane& durable_lane, core::NamespaceTable& namespaces)
      : durable_lane_(durable_lane), namespaces_(namespaces) {}

  // The store must be usable. Unless this refuses, step() answers the command.
  Refusal read(const Submission& from, const ReadBackup& command);
  // Called before anything is changed in a group.
  void step();
  bool is_read_by(ClientId client) const {
    return client == reader_ && (backup_ || pending_command_);
  }
  // If this client is the reader.
  void end(ClientId client, const Error& error);
  void end_if_forbidden(ClientId client, const ClientRights& rights);
  void fail(const Error& error) { end(reader_, error); }
  // Whether step() has work, other than waiting for the output budget.
  bool is_busy() const { return pending_command_ && !waits_for_output_; }

 private:
  bool gives_way_to(const ReadBackup& command) const;

  Lane& durable_lane_;
  core::NamespaceTable& namespaces_;
  std::unique_ptr<store::Backup> backup_;
  ClientId reader_ = 0;
  NamespaceIndex ns_ = kRootNamespace;  // That of the reader.
  bool is_of_all_namespaces_ = false;
  std::optional<std::uint64_t> pending_command_;
  Time last_answer_;
  bool waits_for_output_ = false;
};

}  // namespace holler::engine
