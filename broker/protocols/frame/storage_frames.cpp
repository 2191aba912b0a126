#include <array>

#include "broker/protocols/frame/convert.h"
#include "broker/protocols/frame/session.h"

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using engine::Answer;
using Verdict = engine::Settle::Verdict;

// By v1::Settle::Verdict.
constexpr std::array kVerdicts = {Verdict::kAck, Verdict::kNack, Verdict::kDead, Verdict::kTouch,
                                  Verdict::kReturn};

std::optional<std::uint64_t> unless_zero(std::uint64_t number) {
  return number == 0 ? std::nullopt : std::optional(number);
}

}  // namespace

void Session::ask(std::uint64_t id, engine::Order order) {
  context_.storage().submit(std::move(order),
                            [this, id](const Answer& answer) { write_answer(id, answer); });
}

void Session::change_routes(std::uint64_t id, engine::Order order) {
  ++unanswered_route_changes_;
  context_.storage().submit(std::move(order), [this, id](const Answer& answer) {
    --unanswered_route_changes_;
    write_answer(id, answer);
  });
}

void Session::write_answer(std::uint64_t id, const Answer& answer) {
  v1::ServerFrame response;
  v1::Result& result = *response.mutable_result();
  result.set_id(id);
  result.set_number(answer.count);
  result.set_first_seq(answer.first_seq);
  if (answer.refusal) set_error(*result.mutable_error(), *answer.refusal);
  if (answer.results && !answer.refusal) set_findings(result, *answer.results, max_frame());
  write(response);
}

void Session::run(const v1::DeclareQueue& frame) { change_routes(frame.id(), order_of(frame)); }
void Session::run(const v1::ListQueues& frame) { ask(frame.id(), engine::ListQueues()); }
void Session::run(const v1::Keep& frame) { change_routes(frame.id(), order_of(frame)); }
void Session::run(const v1::Forget& frame) {
  change_routes(frame.id(), engine::Forget{frame.pattern()});
}
void Session::run(const v1::ReadBackup& frame) {
  ask(frame.id(), engine::ReadBackup{frame.start()});
}

void Session::run(const v1::ManageQueue& frame) {
  switch (frame.action()) {
    case v1::ManageQueue::PEEK:
      ask(frame.id(), engine::Peek{frame.name(), unless_zero(frame.count())});
      break;
    case v1::ManageQueue::PURGE:
      ask(frame.id(), engine::Purge{frame.name()});
      break;
    case v1::ManageQueue::REDRIVE:
      ask(frame.id(), engine::Redrive{frame.name()});
      break;
    case v1::ManageQueue::UNBIND:
      change_routes(frame.id(), engine::Unbind{frame.name(), frame.pattern()});
      break;
    case v1::ManageQueue::DROP:
      change_routes(frame.id(), engine::Drop{frame.name()});
      break;
    default:
      answer(frame.id(), Error{ErrorCode::kSyntax, "this broker does not know that action"});
  }
}

bool Session::continue_settle(const v1::Settle& frame, Place& next) {
  Tally& tally = tallies_.back();
  const auto verdict = static_cast<std::size_t>(frame.verdict());
  const auto delay =
      frame.has_delay_ms() ? std::optional(duration_of(frame.delay_ms())) : std::nullopt;
  for (; next.message < frame.jobs_size() && context_.flow().may_continue(); ++next.message) {
    if (verdict < kVerdicts.size()) {
      const engine::Settle order{frame.jobs(next.message), kVerdicts[verdict], delay};
      count({.command = context_.storage().submit(order)}, tally);
    } else {
      count({Error{ErrorCode::kSyntax, "this broker does not know that verdict"}}, tally);
    }
  }
  return next.message == frame.jobs_size();
}

void Session::run(const v1::Consume& frame) {
  const core::Tag tag = frame.subscription();
  if (!claim_number(frame.id(), tag)) return;
  undecided_.insert(tag);
  context_.storage().submit(
      engine::Consume{frame.queue(), tag, unless_zero(frame.prefetch())},
      [this, id = frame.id(), tag, name = frame.queue()](const Answer& answer) {
        undecided_.erase(tag);
        if (!answer.refusal) queues_[tag] = name;
        write_answer(id, answer);
      });
}

// If the queue is dropped first, the consumer has ended all the same.
void Session::cancel(const v1::Unsubscribe& frame) {
  const core::Tag tag = frame.subscription();
  undecided_.insert(tag);
  context_.storage().submit(engine::Cancel{std::move(queues_.extract(tag).mapped()), tag},
                            [this, id = frame.id(), tag](const Answer&) {
                              undecided_.erase(tag);
                              answer(id, std::nullopt);
                              write_end(tag);
                            });
}

void Session::replay(const v1::Subscribe& frame) {
  const core::Tag tag = frame.subscription();
  session::ResumeCallback on_passed;
  if (frame.tell_resume_after()) {
    on_passed = [this, tag](std::uint64_t seq) {
      v1::ServerFrame news;
      news.mutable_delivery()->set_subscription(tag);
      news.mutable_delivery()->set_resume_after(seq);
      write_within_window(news);
    };
  }
  undecided_.insert(tag);
  context_.storage().subscribe_from(
      {frame.has_after() ? std::optional(frame.after()) : std::nullopt, frame.last()},
      frame.pattern(), tag,
      [this, id = frame.id(), tag, pattern = frame.pattern()](const Answer& answer) {
        undecided_.erase(tag);
        if (!answer.refusal) patterns_.emplace(tag, context_.topics().interned_pattern(pattern));
        write_answer(id, answer);
      },
      std::move(on_passed));
}

std::size_t Session::on_job(const engine::JobDelivery& job) {
  v1::ServerFrame frame;
  frame.mutable_delivery()->set_subscription(job.tag);
  v1::Job& out = *frame.mutable_delivery()->add_jobs();
  out.set_id(job.delivery);
  set_job(out, job.attempt, job.content);
  return write_within_window(frame);
}

void Session::on_consumer_ended(const engine::ConsumerEnded& consumer) {
  if (queues_.erase(consumer.tag) > 0) write_end(consumer.tag, consumer.denied);
}

void Session::on_gap(const session::Gap& gap) {
  v1::ServerFrame frame;
  frame.mutable_delivery()->set_subscription(gap.tag);
  frame.mutable_delivery()->set_gap(true);
  write_within_window(frame);
}

}  // namespace holler::frame
