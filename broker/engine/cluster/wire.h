#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "broker/engine/api/commands.h"
#include "broker/engine/api/jobs.h"
#include "broker/engine/api/peers.h"
#include "broker/engine/dispatch/queue_homes.h"
#include "peer.pb.h"

// Converts between the engine's types and those of peer.proto.
namespace holler::engine {

// A peer has sent what no broker would. The functions that read throw it.
struct DamagedPacket : std::runtime_error {
  DamagedPacket() : std::runtime_error("another broker has sent something that cannot be read") {}
};

inline void require_valid(bool is_valid) {
  if (!is_valid) throw DamagedPacket();
}

// `out` has a field `ns`.
void write_namespace(const core::Namespace& ns, auto& out) {
  if (ns.index != kRootNamespace) out.set_ns(ns.name);
}
// Empty if this broker has no room for one more namespace.
std::optional<NamespaceIndex> read_namespace(const std::string& name, core::NamespaceTable& table);

// Without its delay, key and priority.
void write_packed(const OwnedMessage& message, peer::Message& out);
void write_message(const OwnedMessage& message, peer::Message& out);
OwnedMessage read_message(const peer::Message& in, const ClusterSettings& settings);

void write_error(const Error& error, peer::Error& out);
Error read_error(const peer::Error& in);

void write_definition(const Definition& definition, peer::Definition& out);
Definition read_definition(const peer::Definition& in);

// `scope_prefetch` is the limit that the consumers of its scope share, or 0.
void write_consume(const Consume& command, std::size_t scope_prefetch, peer::Consume& out);
Consume read_consume(const peer::Consume& in, const std::string& queue);

void write_outcome(const Outcome& outcome, peer::Settle& out);
Settle read_settle(const peer::Settle& in);
// For a SettleClaim, or a command that names a queue, other than Consume and Cancel.
void write_command(const Command& command, peer::Request& out);
// A DeclareQueue gets no spec.
Command read_command(const peer::Request& in, const std::string& queue);

void write_page(const JobPage& page, peer::JobPage& out);
JobPage read_page(const peer::JobPage& in, const ClusterSettings& settings);

void write_user(const core::User& user, peer::User& out);
UserPtr read_user(const peer::User& in);

}  // namespace holler::engine
