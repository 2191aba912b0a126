#include "broker/protocols/http/claimer.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/engine/api/validation.h"
#include "broker/protocols/http/codec/parameters.h"
#include "broker/protocols/http/codec/receipt.h"

namespace holler::http {
namespace {

constexpr std::uint64_t kMaxClaimedJobs = 100;
constexpr core::Duration kMaxClaimWait = std::chrono::minutes(5);
// Nothing else frees the job of a worker that has died.
constexpr core::Duration kMaxClaimDeadline = std::chrono::hours(1);
// How often a waiting claim looks whether the broker or its caller is going.
constexpr core::Duration kCheckInterval = std::chrono::seconds(1);

core::Refusal check_at_most(std::string_view name, std::optional<core::Duration> given,
                            core::Duration most) {
  if (given <= most) return std::nullopt;
  return core::Error{core::ErrorCode::kSyntax,
                     std::string(name) + " is at most " + core::format_duration(most)};
}

}  // namespace

void Claimer::start(const Call& call) {
  ParameterReader given(call.parameters);
  const core::Duration wait = given.duration("wait").value_or(core::Duration(0));
  engine::Consume consume{.name = call.argument,
                          .tag = ++last_tag_,
                          .prefetch = given.number("count").value_or(1),
                          .kind = engine::Consume::Kind::kClaim,
                          .deadline = given.duration("deadline")};
  if (const auto refusal = engine::first_refusal(
          {given.refusal(), check_at_most("wait", wait, kMaxClaimWait),
           check_at_most("deadline", consume.deadline, kMaxClaimDeadline),
           engine::check_range("count", consume.prefetch, 1, kMaxClaimedJobs)})) {
    responder_.refuse(*refusal);
    return;
  }
  if (!timer_)
    timer_ = std::make_unique<net::Timer>(context_.transport().loop(), [this] { on_timer(); });
  claim_ = std::make_unique<Claim>(Claim{call.argument, last_tag_, wait});
  // A job that has not been detached has reached no worker, so a close must cost it no attempt.
  session::Storage& storage = context_.storage();
  context_.transport().mark_close_orderly();
  storage.submit(std::move(consume), [this, tag = last_tag_](const engine::Answer& answer) {
    if (!is_current(tag)) return;
    if (answer.refusal) {
      refuse(*answer.refusal);
      return;
    }
    claim_->is_consuming = true;
    wait_more();
  });
}

void Claimer::wait_more() {
  const core::Duration step = std::min(claim_->wait, kCheckInterval);
  claim_->wait -= step;
  timer_->start(step);
}

void Claimer::stop_waiting() {
  if (!claim_) return;
  claim_->wait = {};
  if (claim_->is_consuming) timer_->start(claim_->wait);
}

// The response waits for the timer, so that it has all the jobs that come together.
std::size_t Claimer::on_job(const engine::JobDelivery& job) {
  if (!is_current(job.tag)) {
    context_.storage().submit(engine::Settle{.deliveries = {job.delivery},
                                             .action = engine::Settle::Action::kReturn,
                                             .is_unconfirmed = true});
    return 0;
  }
  Json message;
  put_message(message, job.message.topic, job.message.view());
  claim_->deliveries.push_back(job.delivery);
  claim_->jobs.push_back(
      Json()
          .put("receipt", encode_receipt({context_.broker().id_in_cluster,
                                          context_.storage().client_id(), job.delivery}))
          .put_id("id", static_cast<std::uint64_t>(job.lasting_id))
          .put("attempt", job.attempt)
          .put("deadline_ms", job.deadline.count())
          .put("message", message));
  timer_->start(core::Duration(0));
  return claim_->jobs.back().text().size();
}

void Claimer::on_consumer_ended(const engine::ConsumerEnded& ended) {
  if (!is_current(ended.tag) || !claim_->jobs.empty()) return;
  const std::string queue = core::quote(ended.queue);
  if (ended.denied) {
    refuse({core::ErrorCode::kDenied, "this user may no longer use the queue " + queue});
  } else if (ended.lost) {
    refuse({core::ErrorCode::kStorage,
            "the store or the broker of the queue " + queue + " has failed"});
  } else {
    refuse({core::ErrorCode::kNoQueue, "the queue " + queue + " has been dropped"});
  }
}

void Claimer::on_timer() {
  if (!claim_) return;
  if (claim_->jobs.empty() && claim_->wait > core::Duration(0) && !context_.admin().is_draining() &&
      !context_.transport().connection().has_input_ended()) {
    wait_more();
    return;
  }
  const engine::Cancel cancel{claim_->queue, claim_->tag};
  const bool was_consuming = std::exchange(claim_->is_consuming, false);
  if (!claim_->jobs.empty()) {
    if (was_consuming) context_.storage().submit(cancel);
    respond();
  } else if (was_consuming) {
    // A job may be on its way, and then comes before this answer.
    context_.storage().submit(cancel, [this, tag = cancel.tag](const engine::Answer&) {
      if (is_current(tag)) respond();
    });
  }
}

void Claimer::respond() {
  timer_->stop();
  const std::unique_ptr<Claim> claim = std::move(claim_);
  // Such a connection's jobs go back, as they have not been detached.
  if (!context_.transport().is_open() || context_.transport().is_closing()) return;
  if (context_.transport().connection().has_lost_output()) {
    context_.transport().close();
    return;
  }
  if (!claim->deliveries.empty()) {
    context_.storage().submit(engine::Settle{.deliveries = claim->deliveries,
                                             .action = engine::Settle::Action::kDetach,
                                             .is_unconfirmed = true});
  }
  context_.storage().write_kept_jobs(
      [&] { responder_.respond_json(Json().put_each("jobs", claim->jobs, std::identity())); });
}

void Claimer::refuse(const core::Error& error) {
  timer_->stop();
  claim_.reset();
  responder_.refuse(error);
}

}  // namespace holler::http
