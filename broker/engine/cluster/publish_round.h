#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "broker/engine/api/events.h"
#include "broker/engine/cluster/peer_links.h"
#include "broker/engine/publish/remote_copies.h"

namespace holler::engine {

// Some consecutive entries of a Publish, on their way to queues on other brokers.
//
// If they are all for one broker and for nothing else, they are put there with one call. Otherwise
// each must be stored everywhere or nowhere. So they are first offered, which reserves room on
// every broker. Then this broker stores its own copies, and then it commits the others.
class PublishRound final : public RemoteCopies {
 public:
  enum class Stage : std::uint8_t {
    kPut,
    kOffered,
    kAdmitted,  // The offers have been answered, and this broker stores its copies.
    kCommitted,
  };

  // The entry that a peer has stopped at.
  struct Stop {
    std::size_t index = 0;
    CallPtr call;
  };

  PublishRound(PeerLinks& links, const core::Namespace& ns, std::size_t begin)
      : links_(links), ns_(ns), begin_(begin), end_(begin) {}
  PublishRound(const PublishRound&) = delete;
  PublishRound& operator=(const PublishRound&) = delete;
  // Withdraws the offers that were not committed.
  ~PublishRound();

  Stage stage() const { return stage_; }
  std::size_t begin() const { return begin_; }
  std::size_t end() const { return end_; }

  // Adds the next entry, which may have no such queues.
  void include(const OwnedMessage& message, const std::string& id, std::span<Queue* const> queues);
  // The last entry is to be returned, unless a peer has a subscriber for this topic.
  void ask_for_subscribers(const std::string& topic);
  // Whether all its copies are for one peer, which can be reached.
  bool has_one_peer() const;

  // These three return the calls to wait for.
  std::vector<CallPtr> put(const Publish& batch);
  std::vector<CallPtr> offer(const Publish& batch);
  std::vector<CallPtr> commit();

  const CallPtr& put_call() const { return shares_.begin()->second.call; }
  bool has_failed_call() const;
  bool has_offer_to_silent_peer() const;
  // Takes in the replies to the offers. The round then ends at the earliest stop, if there is one.
  // The entries for a peer that has not replied are refused.
  std::optional<Stop> admit(Publish& batch);
  bool has_copies() const;
  // The first entry whose commit got no reply.
  std::optional<std::size_t> first_in_doubt() const;

  // Adds what the peers have stored to the outcomes, once they have replied to a put or a commit.
  void add_stored_copies(std::vector<PublishOutcome>& outcomes) const;

  bool covers(std::size_t index) const override {
    return stage_ == Stage::kAdmitted && index < end_;
  }
  Refusal reject(std::size_t index, const OwnedMessage& message) override;
  void add(std::size_t index, const OwnedMessage& message, const std::string& id,
           std::span<Queue* const> queues) override;

 private:
  // One peer's part.
  struct Share {
    peer::Copies copies;                    // For the next call.
    std::vector<std::size_t> indexes;       // Of the entries, for the copies that are to be stored.
    std::vector<std::size_t> queue_counts;  // For each of those.
    CallPtr call;
    std::uint64_t offer = 0;  // Its call, while it may hold room.
  };

  struct Rejection {
    Error error;
    std::map<BrokerId, std::vector<QueueId>> dead_lettering_queues;
  };

  // Returns the new copy of each peer.
  std::vector<peer::Copies::Copy*> add_copies(std::size_t index, const std::string& id,
                                              std::span<Queue* const> queues);
  std::vector<CallPtr> send(peer::Copies::Step step, const Publish& rules);
  peer::Item& make_item(const CallPtr& call);
  void read_failures(BrokerId peer, const Share& share);
  void keep_subscribed_entries(Publish& batch) const;

  PeerLinks& links_;
  const core::Namespace& ns_;
  const std::size_t begin_;
  std::size_t end_;
  Stage stage_ = Stage::kOffered;
  std::map<BrokerId, Share> shares_;
  std::map<std::size_t, Rejection> rejections_;
  std::map<std::string, std::vector<std::size_t>> unrouted_;  // Entries, by their topics.
  std::vector<CallPtr> subscriber_calls_;
};

}  // namespace holler::engine
