#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>

#include "broker/protocols/amqp/channel/channel.h"
#include "broker/protocols/amqp/deferred_frames.h"
#include "broker/session/sinks.h"

namespace holler::amqp {

// Owns a connection's channels, and decides when each frame runs.
//
// On a channel, publishes and settlements are pipelined. Any other method runs alone: it waits
// until the engine has answered everything before it, and later frames wait for its own answer.
// Frames that wait are deferred, and the other channels go on.
class ChannelTable final : public session::JobSink, public session::ReplySink {
 public:
  explicit ChannelTable(Connection& connection) : connection_(connection) {}

  // A failure from these two closes the connection. One that closes only a channel is handled here.
  Failure on_frame(const Frame& frame);
  Failure run_deferred();
  bool has_deferred() const { return !with_deferred_.empty(); }
  // While this is false, the session takes no more frames from its input.
  bool may_defer_more() const;
  // No frame is deferred, and the engine owes no answer.
  bool is_idle() const;

  void cancel_consumers();
  // Has each channel that the client wants to close stop waiting for room in storage.
  void unblock_closing_channels();
  // Destroys all channels and frees their memory.
  void clear();

 private:
  // A channel number that is in use. Frames may be deferred across a close and a new open.
  struct Slot {
    std::optional<Channel> channel;
    bool awaits_close_ok = false;
    DeferredFrames deferred;
  };

  std::size_t on_job(const engine::JobDelivery& job) override;
  void on_consumer_ended(const engine::ConsumerEnded& ended) override;
  void on_timed_out(const engine::ScopeTimedOut& timed_out) override;
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  // AMQP makes no requests. It only opens inboxes, which do not fail.
  void on_request_failed(std::uint64_t /*request*/, const core::Error& /*error*/) override {}

  bool must_wait(Slot& slot, const Frame& frame);
  bool may_overtake(Slot& slot, MethodId id) const;
  Failure run(Slot& slot, const Frame& frame, bool overtakes);
  Failure run_while_closed(Slot& slot, const Frame& frame);
  void after_answer(ChannelId number);
  static void finish_closing(Slot& slot);
  void erase_if_unused(ChannelId number, const Slot& slot);
  void limit_unsettled();

  Connection& connection_;
  ConnectionMemory& memory_ = connection_.memory;
  const ChannelContext::AfterAnswer after_answer_ = [this](ChannelId id) { after_answer(id); };
  ConsumerTable consumers_;
  std::unordered_map<ChannelId, Slot> slots_;
  std::set<ChannelId> with_deferred_;  // The slots that have deferred frames.
  engine::ScopeId last_scope_ = 0;
  std::uint32_t deliveries_ = 0;  // Of jobs that need settling. It may wrap.
};

}  // namespace holler::amqp
