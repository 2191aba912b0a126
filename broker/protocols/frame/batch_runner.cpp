#include "broker/protocols/frame/batch_runner.h"

#include <array>
#include <optional>
#include <string>

#include "broker/core/topic/topic.h"

namespace holler::frame {

bool BatchRunner::run(const v1::ClientFrame& frame) {
  if (!is_mid_frame_) {
    results_.push_back(
        {BatchResult(frame.has_publish() ? frame.publish().id() : frame.settle().id())});
    next_ = {};
    next_index_ = 0;
    outcomes_asked_ = 0;
  }
  is_mid_frame_ = !(frame.has_publish() ? publish(frame.publish()) : settle(frame.settle()));
  if (!is_mid_frame_) count_answer(results_.back());
  return !is_mid_frame_;
}

bool BatchRunner::publish(const v1::Publish& frame) {
  for (; next_.batch < frame.batches_size(); next_ = {next_.batch + 1}) {
    if (!publish(frame.batches(next_.batch))) return false;
  }
  return true;
}

bool BatchRunner::publish(const v1::Batch& batch) {
  // Otherwise a batch could be begun, and counted below, twice.
  if (!context_.flow().may_continue()) return false;
  const auto count = static_cast<int>(wire::message_count(batch));
  const std::string_view reply = batch.reply();
  const std::string_view payloads = batch.payloads();
  std::string headers;
  core::Refusal refusal = pack_headers(batch.headers(), headers);
  if (!refusal && !reply.empty()) refusal = core::check_topic(reply);
  std::optional<core::MessageOptions> options;
  if (batch.has_options()) {
    const v1::QueueOptions& given = batch.options();
    options = {.delay = duration_of(given.delay_ms()),
               .id = given.id(),
               .key = given.key(),
               .priority = given.priority(),
               .requires_queue = given.require_queue(),
               .wants_outcome = given.tell_outcome()};
    if (given.tell_outcome() && next_.item == 0) outcomes_asked_ += static_cast<std::size_t>(count);
    if (given.tell_outcome() && outcomes_asked_ > wire::kMaxOutcomes) {
      refusal = {core::ErrorCode::kLimit,
                 "one frame may ask for " + std::to_string(wire::kMaxOutcomes) + " outcomes"};
    }
    if (!given.id().empty() && count > 1) {
      refusal = {core::ErrorCode::kSyntax,
                 "an id names one message, so its batch may have no more"};
    }
  }

  const session::FlowControl& flow = context_.flow();
  session::PublishBatch out(context_.topics());
  Cursor at = next_;  // A local copy can stay in registers.
  for (; at.item < count && flow.may_continue(); ++at.item) {
    const std::string_view payload =
        batch.sizes().empty() ? payloads : payloads.substr(at.offset, batch.sizes(at.item));
    at.offset += payload.size();
    if (refusal) {
      record({refusal});
    } else if (!options && out.try_append_same({payload, headers, reply})) {
      ++next_index_;
    } else {
      record(out.append(batch.topic(), {payload, headers, reply, options ? &*options : nullptr}));
    }
  }
  next_ = at;
  return at.item == count;
}

bool BatchRunner::settle(const v1::Settle& frame) {
  using enum engine::Settle::Action;
  constexpr std::array kActionOfVerdict = {kAck, kRetry, kDeadLetter, kTouch, kReturn};
  const auto verdict = static_cast<std::size_t>(frame.verdict());
  const auto delay = duration_if(frame.has_delay_ms(), frame.delay_ms());
  for (; next_.item < frame.jobs_size() && context_.flow().may_continue(); ++next_.item) {
    if (verdict < kActionOfVerdict.size()) {
      const engine::DeliveryId job = frame.jobs(next_.item);
      record({.stored =
                  context_.storage().settle(job, kActionOfVerdict[verdict], delay, frame.error())});
    } else {
      record({core::Error{core::ErrorCode::kSyntax, "this broker does not know that verdict"}});
    }
  }
  return next_.item == frame.jobs_size();
}

void BatchRunner::record(const session::PublishResult& outcome) {
  PendingResult& pending = results_.back();
  const std::uint32_t index = next_index_++;
  if (outcome.refusal) pending.result.refuse(index, *outcome.refusal);
  if (!outcome.stored) return;
  if (StoredRange* last = pending.ranges.empty() ? nullptr : &pending.ranges.back();
      last != nullptr && last->first.command == outcome.stored.command &&
      last->first.index + last->count == outcome.stored.index &&
      last->first_item + last->count == index) {
    ++last->count;
    return;
  }
  const StoredRange& range = pending.ranges.emplace_back(StoredRange{outcome.stored, index});
  ++pending.unanswered;
  context_.storage().when_answered(
      range.first.command, [this, &pending, &range](const engine::Answer& answer) {
        for (std::uint32_t at = 0; at < range.count; ++at) {
          if (const core::Refusal& refusal = answer.refusal_of(range.first.index + at)) {
            pending.result.refuse(range.first_item + at, *refusal);
          } else if (const auto stored = answer.outcome_of(range.first.index + at);
                     stored.queues > 0 || stored.seq > 0 || stored.is_duplicate) {
            pending.result.add_outcome(range.first_item + at, stored);
          }
        }
        count_answer(pending);
      });
}

void BatchRunner::count_answer(PendingResult& pending) {
  --pending.unanswered;
  const bool had_several = results_.size() > 1;
  for (; !results_.empty() && results_.front().unanswered == 0; results_.pop_front()) {
    if (const v1::ServerFrame* frame = results_.front().result.frame()) writer_.write(*frame);
  }
  if (!had_several) return;
  context_.storage().set_deferred_answers(results_.empty() ? 0 : results_.size() - 1);
}

}  // namespace holler::frame
