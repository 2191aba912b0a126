#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "broker/protocols/frame/frame_writer.h"
#include "broker/session/sinks.h"

namespace holler::frame {

// Runs a session's Subscribe, Consume and Unsubscribe frames, and writes its deliveries. The client
// numbers its subscriptions to topics and queues, and that number is their tag in the broker.
class Subscriptions final : public session::MessageSink, public session::JobSink {
 public:
  Subscriptions(session::SessionContext& context, FrameWriter& writer)
      : context_(context), writer_(writer) {}

  void subscribe(const v1::Subscribe& frame);
  void consume(const v1::Consume& frame);
  void unsubscribe(const v1::Unsubscribe& frame);
  // Whether storage has yet to confirm the subscription's start or end.
  bool is_pending(core::Tag tag) const { return pending_.contains(tag); }

 private:
  std::size_t on_messages(core::Delivery& delivery, core::Tag tag) override;
  void on_gap(const session::Gap& gap) override;
  void on_revoked(std::string_view pattern, core::Tag tag) override;
  std::size_t on_job(const engine::JobDelivery& job) override;
  void on_consumer_ended(const engine::ConsumerEnded& ended) override;

  // False, with the frame `id` refused, if the tag is in use.
  bool check_unused(std::uint64_t id, core::Tag tag);
  void change_prefetch(const v1::Consume& frame);
  void replay(const v1::Subscribe& frame);
  void write_end(core::Tag tag, const engine::ConsumerEnded& why = {});

  session::SessionContext& context_;
  FrameWriter& writer_;
  std::map<core::Tag, std::string_view> patterns_;
  std::map<core::Tag, std::string> queues_;
  std::set<core::Tag> pending_;
};

}  // namespace holler::frame
