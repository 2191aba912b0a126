#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "broker/engine/cluster/peer_links.h"

namespace holler::engine {

// Locks on the names of queues and exchanges, so that two brokers never declare one name at once.
//
// A broker announces a claim with a stamp. The claim is granted when every peer has acknowledged
// it, and no claim with a lower stamp is left on those names. A peer's lower claim always arrives
// before its acknowledgement, and so does every change that it made without knowing of this claim.
class NameClaims {
 public:
  // It is released when it is destroyed.
  class Claim {
   public:
    Claim(NameClaims& all, std::vector<std::string> names);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    bool is_granted();

   private:
    void announce(bool is_removal);

    NameClaims& all_;
    const std::vector<std::string> names_;
    const std::uint64_t stamp_;
    std::uint64_t version_ = 0;
    bool is_granted_ = false;
  };

  explicit NameClaims(PeerLinks& links) : links_(links) {}

  // Queues and exchanges have names of their own, in each namespace.
  static std::string for_queue(const core::Namespace& ns, std::string_view name);
  static std::string for_exchange(const core::Namespace& ns, std::string_view name);

  bool is_claimed(const std::string& name) const { return first_on(name) != nullptr; }

  void apply(BrokerId peer, const peer::Change& change);
  void forget(BrokerId peer);
  void describe(peer::Packet& packet) const;

 private:
  using Entry = std::tuple<std::string, std::uint64_t, BrokerId>;  // With its stamp.

  const Entry* first_on(const std::string& name) const;

  PeerLinks& links_;
  std::set<Entry> entries_;
};

}  // namespace holler::engine
