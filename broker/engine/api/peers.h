#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/types.h"

// What passes between the engine and the transport that connects it to the other brokers.
namespace holler::engine {

// How long a stopping broker lets consumers on other brokers finish its jobs. The rest run again.
constexpr Duration kWaitForHeldJobs{2000};

struct ClusterSettings {
  BrokerId own_id = 0;  // 0 for a broker that stands alone.
  // Once the transport has been down for this long, the broker counts as cut off.
  Duration timeout{3000};
  std::vector<std::string> local_topics;               // The patterns of --cluster-local.
  bool (*are_properties)(std::string_view) = nullptr;  // Checks Envelope::properties.
};

// The transport keeps each sender's packets in order, and reports a loss before any later packet.
struct PeerEvent {
  enum class Kind : std::uint8_t {
    kConnected,
    kConnectedAsFirst,  // No other broker has used the transport yet.
    kDisconnected,
    kServing,  // This and the next are repeated for as long as the peer is heard.
    kDraining,
    kPacket,
    kPacketsLost,
    kSilent,
    kStopped,
  };

  Kind kind = Kind::kPacket;
  BrokerId peer = 0;
  std::string packet;
};

struct PeerPacket {
  BrokerId to = 0;  // 0 is every peer.
  std::string bytes;
};

}  // namespace holler::engine
