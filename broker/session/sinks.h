#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/events.h"

// A sink receives what the broker has for a client. A session implements only those that it uses.
// A sink is called in the middle of routing, so it must not publish or subscribe.
// The functions that return a size return how many bytes they added to the client's output.
namespace holler::session {

// Why a subscriber has missed messages.
enum class GapCause : std::uint8_t {
  kTrimmed,      // History was trimmed before a replay had read it.
  kFellBehind,   // A lossy subscriber read too slowly, or anyone did for the notices of a room.
  kOtherBroker,  // Messages that were published on another broker may be missing.
};

struct Gap {
  GapCause cause;
  std::string_view pattern;  // With `tag`, the subscription. Empty for all of them.
  core::Tag tag = core::kUntagged;
};

// For a session that subscribes.
class MessageSink {
 public:
  virtual std::size_t on_messages(core::Delivery& delivery, core::Tag tag) = 0;
  virtual void on_gap(const Gap& gap) = 0;
  // The subscription has ended, because the client no longer has the right to it.
  virtual void on_revoked(std::string_view pattern, core::Tag tag) = 0;

 protected:
  ~MessageSink() = default;
};

// For a session that makes requests or opens inboxes.
class ReplySink {
 public:
  virtual std::size_t on_reply(std::uint64_t request, const core::Message& reply) = 0;
  // Never called for an inbox.
  virtual void on_request_failed(std::uint64_t request, const core::Error& error) = 0;

 protected:
  ~ReplySink() = default;
};

// For a session that consumes queues.
class JobSink {
 public:
  virtual std::size_t on_job(const engine::JobDelivery& job) = 0;
  // A client that sends no more cannot settle a job, so the job goes back unless this says
  // otherwise.
  virtual bool takes_after_end_of_input(const engine::JobDelivery& /*job*/) const { return false; }
  virtual void on_consumer_ended(const engine::ConsumerEnded& ended) = 0;
  // Only for a session that uses scopes.
  virtual void on_timed_out(const engine::ScopeTimedOut& /*timed_out*/) {}

 protected:
  ~JobSink() = default;
};

// Each may be null if the session never asks for what it receives.
struct Sinks {
  MessageSink* messages = nullptr;
  ReplySink* replies = nullptr;
  JobSink* jobs = nullptr;
};

}  // namespace holler::session
