#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/cluster/entry.h"
#include "broker/engine/api/peers.h"

// The engines' packets travel in pieces, so that no entry of the stream is large.
namespace holler::cluster {

void write_pieces(const engine::PeerPacket& packet, std::vector<OutgoingEntry>& entries);

bool is_piece(const Entry& entry);

// Puts together the packets that are for this broker.
class PacketAssembler {
 public:
  explicit PacketAssembler(std::uint64_t own_broker) : own_broker_(own_broker) {}

  // Returns the packet that this piece completes. One whose start was missed is left out.
  std::optional<std::string> add(const Entry& piece);
  void forget(std::uint64_t sender) { unfinished_.erase(sender); }

 private:
  const std::uint64_t own_broker_;

  std::unordered_map<std::uint64_t, std::string> unfinished_;  // By their senders.
};

}  // namespace holler::cluster
