#include "broker/cluster/packets.h"

#include <utility>

#include "stream.pb.h"

namespace holler::cluster {

void write_pieces(const engine::PeerPacket& packet, std::vector<OutgoingEntry>& entries) {
  for (std::size_t offset = 0; offset < packet.bytes.size(); offset += kFullEntrySize) {
    stream::Description description;
    stream::Piece& piece = *description.mutable_piece();
    piece.set_to_broker(packet.to);
    piece.set_offset(offset);
    piece.set_packet_size(packet.bytes.size());
    entries.push_back(
        {description.SerializeAsString(), packet.bytes.substr(offset, kFullEntrySize)});
  }
}

bool is_piece(const Entry& entry) {
  return entry.description().has_piece() && entry.batch_count() == 0;
}

std::optional<std::string> PacketAssembler::add(const Entry& piece) {
  const stream::Piece& place = piece.description().piece();
  if (place.to_broker() != 0 && place.to_broker() != own_broker_) return std::nullopt;
  const std::uint64_t sender = piece.header().sender;
  std::string packet = std::move(unfinished_[sender]);
  forget(sender);
  if (place.offset() == 0) packet.clear();
  if (place.offset() != packet.size()) return std::nullopt;
  packet.append(piece.payloads());
  if (packet.size() >= place.packet_size()) return packet;
  unfinished_[sender] = std::move(packet);
  return std::nullopt;
}

}  // namespace holler::cluster
