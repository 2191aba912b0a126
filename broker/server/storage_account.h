#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "broker/server/storage_link.h"
#include "broker/server/stored_output.h"
#include "broker/session/storage.h"

namespace holler::server {

class Client;

// One client's dealings with queues and history. Answers may come in another order than their
// commands, and no callback runs once the client is closed.
class StorageAccount final : public session::Storage {
 public:
  StorageAccount(Client& client, Shard& shard);

  Ticket submit(engine::Order order) override;
  Ticket ask(engine::Order order);
  void when_answered(Ticket ticket, OnAnswer callback) override;
  void ask(engine::Order order, OnAnswer callback) {
    when_answered(ask(std::move(order)), std::move(callback));
  }

  using OnPassed = std::function<void(std::uint64_t seq)>;
  // Subscribes if the answer is no refusal, and then sends history until it has caught up. If that
  // leaves it beyond the last message sent, `on_passed` gets the seq to resume after.
  void subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                      OnAnswer callback, OnPassed on_passed) override;

  // Refuses the publishes that wait for room, on one channel or on all.
  void abandon(engine::ChannelId channel) override {
    if (!left_) tell(engine::Abandon{channel});
  }
  // Reports the answers that the session keeps until storage has given an earlier one.
  void set_deferred_answers(std::size_t count) override { deferred_answers_ = count; }
  // It has all the commands under way that it may, and is not read until some are answered.
  bool is_busy() const override;

 private:
  friend class Client;
  friend class Authenticator;
  friend class StorageLink;

  struct Replay {
    std::string pattern;
    core::Tag tag;
    bool resumes = false;  // It must miss nothing.
    OnAnswer on_start;     // Empty once it has been called.
    OnPassed on_passed;
    std::uint64_t newest = 0;
    std::uint64_t last_sent = 0;
    bool waits_for_room = false;
  };

  void receive(const engine::Answer& answer, std::size_t weight, const OnAnswer& callback);
  void receive(const engine::JobDelivery& handout);
  void receive(const engine::ConsumerEnded& ended);
  void receive(const engine::Replayed& replayed);
  void receive(const engine::Blocked& blocked);

  core::Refusal admit(const engine::Send& order);
  const std::shared_ptr<const core::User>& user_for_engine();

  // False if it is refused after all.
  bool begin(std::uint64_t number, const store::HistoryReader::Chunk& first);
  void send(const store::KeptMessage& kept, core::Tag tag);
  // Whether a kept message is left to a replay, which will come to it in order.
  bool leaves_to_replay(std::string_view topic, core::Tag tag) const;
  void stop_replay(std::string_view pattern, core::Tag tag);
  bool has_room() const;
  // Runs `write`, and counts what it adds to the backlog as stored output.
  void write_stored(const auto& write);
  void note_written();
  void set_unanswered(std::size_t weight, bool blocked);
  void ask_for_more();
  void set_paused(bool paused);
  void apply_rights();
  void leave();
  void tell(engine::Order order);

  Client& client_;
  Shard& shard_;
  std::shared_ptr<const core::User> user_;  // A copy, because a reload replaces the client's.
  std::map<std::uint64_t, Replay> replays_;
  std::uint64_t last_replay_ = 0;
  std::uint64_t continued_ = 0;  // The replay whose turn it was last.
  std::size_t unanswered_weight_ = 0;
  std::size_t deferred_answers_ = 0;
  StoredOutput output_;
  std::size_t undrained_ = 0;
  engine::DeliveryId last_sent_ = 0;
  // Set if the client is to close, with this farewell or none, when all has been answered.
  std::optional<core::Refusal> closing_;
  bool blocked_ = false;  // Its messages wait for room.
  bool consumes_ = false;
  bool paused_ = false;
  bool orderly_ = false;
  bool left_ = false;
};

}  // namespace holler::server
