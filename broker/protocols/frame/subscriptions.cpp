#include "broker/protocols/frame/subscriptions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "broker/core/optional.h"
#include "broker/protocols/frame/codec/convert.h"
#include "broker/protocols/frame/codec/encoder.h"

namespace holler::frame {

using core::Error;
using core::ErrorCode;
using engine::Answer;

bool Subscriptions::check_unused(std::uint64_t id, core::Tag tag) {
  const bool is_used = patterns_.contains(tag) || queues_.contains(tag) || is_pending(tag);
  if (tag != core::kUntagged && !is_used) return true;
  writer_.write_result(id,
                       Error{ErrorCode::kSyntax, "give the subscription an unused number above 0"});
  return false;
}

void Subscriptions::subscribe(const v1::Subscribe& frame) {
  const core::Tag tag = frame.subscription();
  if (!check_unused(frame.id(), tag)) return;
  if (frame.replay_case() != v1::Subscribe::REPLAY_NOT_SET) {
    replay(frame);
    return;
  }
  const core::Refusal refusal = context_.topics().subscribe(frame.pattern(), tag);
  if (!refusal && context_.transport().is_open()) {
    patterns_.emplace(tag, context_.topics().interned_pattern(frame.pattern()));
  }
  writer_.write_result(frame.id(), refusal);
}

void Subscriptions::replay(const v1::Subscribe& frame) {
  const core::Tag tag = frame.subscription();
  session::ResumeCallback on_skipped;
  if (frame.tell_resume_after()) {
    on_skipped = [this, tag](std::uint64_t seq) {
      v1::ServerFrame notice = delivery_frame(tag);
      notice.mutable_delivery()->set_resume_after(seq);
      writer_.write_delivery(notice);
    };
  }
  pending_.insert(tag);
  context_.storage().subscribe_from(
      {core::value_if<std::uint64_t>(frame.has_after(), frame.after()), frame.last()},
      frame.pattern(), tag,
      [this, id = frame.id(), tag, pattern = frame.pattern()](const Answer& answer) {
        pending_.erase(tag);
        if (!answer.refusal) patterns_.emplace(tag, context_.topics().interned_pattern(pattern));
        writer_.write_result(id, answer);
      },
      std::move(on_skipped));
}

void Subscriptions::change_prefetch(const v1::Consume& frame) {
  context_.storage().submit(
      engine::Consume{.name = frame.queue(),
                      .tag = frame.subscription(),
                      .prefetch = std::max(frame.prefetch(), 1U),
                      .only_prefetch = true},
      [this, id = frame.id()](const Answer& answer) { writer_.write_result(id, answer.refusal); });
}

void Subscriptions::consume(const v1::Consume& frame) {
  if (frame.only_prefetch()) {
    change_prefetch(frame);
    return;
  }
  const core::Tag tag = frame.subscription();
  if (!check_unused(frame.id(), tag)) return;
  pending_.insert(tag);
  context_.storage().submit(
      engine::Consume{
          .name = frame.queue(),
          .tag = tag,
          .prefetch = core::value_if<std::uint64_t>(frame.prefetch() != 0, frame.prefetch()),
          .kind = frame.pool() ? engine::Consume::Kind::kPool : engine::Consume::Kind::kPlain},
      [this, id = frame.id(), tag, name = frame.queue()](const Answer& answer) {
        pending_.erase(tag);
        if (!answer.refusal) queues_[tag] = name;
        writer_.write(result_frame(id, answer.refusal));
      });
}

void Subscriptions::unsubscribe(const v1::Unsubscribe& frame) {
  const core::Tag tag = frame.subscription();
  if (auto queue = queues_.extract(tag)) {
    pending_.insert(tag);
    // A refusal means that the queue was dropped first, which has ended the consumer too.
    context_.storage().submit(engine::Cancel{std::move(queue.mapped()), tag},
                              [this, id = frame.id(), tag](const Answer&) {
                                pending_.erase(tag);
                                writer_.write_result(id, std::nullopt);
                                write_end(tag);
                              });
  } else if (const auto pattern = patterns_.extract(tag)) {
    // The pattern is copied, because the interned one ends with the subscription.
    writer_.write_result(frame.id(),
                         context_.topics().unsubscribe(std::string(pattern.mapped()), tag));
    write_end(tag);
  } else {
    writer_.write_result(frame.id(),
                         Error{ErrorCode::kNotSubscribed, "no subscription has that number"});
  }
}

std::size_t Subscriptions::on_messages(core::Delivery& delivery, core::Tag tag) {
  const core::Block& batches = delivery.encoded(encode_batches);
  return writer_.write_delivery(DeliveryHead(tag, batches.size()).bytes(), batches);
}

void Subscriptions::on_gap(const session::Gap& gap) {
  v1::ServerFrame frame = delivery_frame(gap.tag);
  frame.mutable_delivery()->set_gap(true);
  writer_.write_delivery(frame);
}

void Subscriptions::on_revoked(std::string_view /*pattern*/, core::Tag tag) {
  patterns_.erase(tag);
  write_end(tag, {.denied = true});
}

std::size_t Subscriptions::on_job(const engine::JobDelivery& job) {
  v1::ServerFrame frame = delivery_frame(job.tag);
  v1::Job& out = *frame.mutable_delivery()->add_jobs();
  out.set_id(job.delivery);
  out.set_lasting_id(static_cast<std::uint64_t>(job.lasting_id));
  out.set_deadline_ms(static_cast<std::uint64_t>(job.deadline.count()));
  set_job(out, job.attempt, job.message);
  return writer_.write_delivery(frame);
}

void Subscriptions::on_consumer_ended(const engine::ConsumerEnded& ended) {
  if (queues_.erase(ended.tag) > 0) write_end(ended.tag, ended);
}

void Subscriptions::write_end(core::Tag tag, const engine::ConsumerEnded& why) {
  v1::ServerFrame frame = delivery_frame(tag);
  frame.mutable_delivery()->set_ended(true);
  frame.mutable_delivery()->set_lost(why.lost);
  if (why.denied) {
    set_error(*frame.mutable_delivery()->mutable_error(),
              {ErrorCode::kDenied, "this user no longer has the right to it"});
  }
  writer_.write_delivery(frame);
}

}  // namespace holler::frame
