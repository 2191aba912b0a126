#include "broker/server/storage/storage_session.h"

#include <algorithm>
#include <optional>
#include <variant>

#include "broker/server/permissions.h"
#include "broker/server/storage/command_cost.h"

namespace holler::server {
namespace {

constexpr std::size_t kCommandWork = 2 * core::kKiB;
constexpr std::size_t kMessageWork = 512;

}  // namespace

StorageSession::StorageSession(pubsub::Endpoint& endpoint, StorageLink& link, Stats& stats)
    : endpoint_(endpoint), link_(link), stats_(stats) {
  link_.attach(endpoint_.id(), *this);
}

StorageSession::~StorageSession() { link_.detach(endpoint_.id()); }

bool StorageSession::is_busy() const {
  return unanswered_weight_ + kCommandWeight * deferred_answers_ > link_.fair_weight();
}

void StorageSession::set_unanswered(std::size_t weight, bool is_blocked) {
  if ((weight > 0) != has_unanswered()) link_.count_busy_session(weight > 0);
  if (is_blocked_) stats_.memory_blocked.subtract(unanswered_weight_);
  if (is_blocked) stats_.memory_blocked.add(weight);
  if (is_blocked_ && !is_blocked) stats_.unblockings.add();
  unanswered_weight_ = weight;
  is_blocked_ = is_blocked;
}

session::CommandId StorageSession::submit(engine::Order command) {
  // A publish comes from the router, and is part of the open batch.
  if (!std::holds_alternative<engine::Publish>(command)) endpoint_.router().flush();
  if (has_left_) return 0;
  std::size_t work = kCommandWork;
  if (auto refusal = admit(command, work)) command = engine::Refused{std::move(*refusal)};
  const StorageLink::Cost cost = cost_of(command);
  is_consumer_ |= std::holds_alternative<engine::Consume>(command);
  set_unanswered(unanswered_weight_ + cost.weight, is_blocked_);
  on_submitted(work);
  return link_.submit(endpoint_.id(), std::move(command), cost, user_for_engine());
}

core::Refusal StorageSession::admit(const engine::Order& command, std::size_t& work) {
  if (auto refusal = permit(endpoint_.account(), command)) return refusal;
  const auto* send = std::get_if<engine::Send>(&command);
  if (send == nullptr) return std::nullopt;
  // These messages have not passed the router, which checks and counts all others.
  const pubsub::Router& router = endpoint_.router();
  std::size_t bytes = 0;
  for (const auto& message : send->letters) {
    if (auto refusal = router.check_size(message.content.message())) return refusal;
    bytes += message.content.payload.size();
  }
  if (auto refusal = router.setup().memory.check_room_for_unwritten(bytes)) return refusal;
  stats_.count_in(send->letters.size(), bytes);
  work += kMessageWork * send->letters.size();
  return std::nullopt;
}

const std::shared_ptr<const core::User>& StorageSession::user_for_engine() {
  if (user_) return user_;
  const core::User* user = endpoint_.account();
  if (user == nullptr) {
    user_ = std::make_shared<core::User>();
  } else if (!user->rights.unlimited) {
    user_ = std::make_shared<core::User>(core::User{.name = user->name, .rights = user->rights});
  }
  return user_;
}

void StorageSession::when_answered(session::CommandId command, session::AnswerCallback callback) {
  if (command != 0) link_.when_answered(command, std::move(callback));
}

void StorageSession::subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                                    session::AnswerCallback on_start,
                                    session::ResumeCallback on_skipped) {
  replays_.start(start, std::move(pattern), tag, std::move(on_start), std::move(on_skipped));
}

void StorageSession::abandon(engine::ChannelId channel) {
  if (!has_left_) notify(engine::Abandon{channel});
}

void StorageSession::receive(const engine::Answer& answer, std::size_t weight,
                             const session::AnswerCallback& callback) {
  if (has_left_) return;
  set_unanswered(unanswered_weight_ - weight, is_blocked_);
  if (callback && answer.results) {
    write_stored([&] { callback(visible_answer(answer)); });
  } else if (callback) {
    callback(answer);
  }
  on_answered();
}

engine::Answer StorageSession::visible_answer(engine::Answer answer) const {
  const core::User* user = endpoint_.account();
  if (user == nullptr || !user->rights.admin) {
    answer.results = std::make_shared<engine::Results>(
        visible_part(user == nullptr ? core::Rights() : user->rights, *answer.results));
  }
  if (!std::ranges::all_of(answer.results->queues, &engine::QueueSummary::has_counts)) {
    answer.refusal = {core::ErrorCode::kStorage,
                      "storage cannot be reached, so the queues' counts are not known"};
  }
  return answer;
}

void StorageSession::receive(const engine::JobDelivery& job) {
  if (has_left_) return;  // Leaving has returned it.
  if (!takes_jobs()) {
    notify(engine::Cancel{job.queue, job.tag});
    if (!job.finished) {
      notify(engine::Settle{job.delivery, engine::Settle::Verdict::kReturn});
      return;
    }
  }
  unreported_job_bytes_ += job.weight();
  write_stored([&] {
    last_job_ = job.delivery;
    endpoint_.deliver_job(job);
  });
}

void StorageSession::receive(const engine::ConsumerEnded& ended) {
  if (!has_left_) endpoint_.sinks().jobs->on_consumer_ended(ended);
}

void StorageSession::receive(const engine::Replayed& replayed) {
  replays_.receive(replayed);
  request_more();
}

void StorageSession::receive(const engine::Blocked& blocked) {
  set_unanswered(unanswered_weight_, !blocked.reason.empty());
  if (!has_left_) on_blocked(blocked);
}

// Jobs and history go at the reader's pace, so neither builds a backlog.
void StorageSession::request_more() {
  if (has_left_) return;
  if (has_room() && unreported_job_bytes_ > window() / 4) {
    notify(engine::Drained{std::exchange(unreported_job_bytes_, 0)});
  }
  replays_.request_chunk();
}

void StorageSession::set_paused(bool is_paused) {
  if (is_consumer_ && !has_left_ && std::exchange(is_paused_, is_paused) != is_paused) {
    notify(engine::Paused{is_paused});
  }
}

void StorageSession::on_rights_changed() {
  user_.reset();
  if (has_left_ || (!is_consumer_ && !has_unanswered() && replays_.empty())) return;
  notify(engine::Restrict{user_for_engine()});
}

void StorageSession::leave() {
  if (std::exchange(has_left_, true)) return;
  set_unanswered(0, /*is_blocked=*/false);
  replays_.clear();
  notify(engine::Leave{is_orderly_, discard_unsent_jobs(last_job_)});
}

}  // namespace holler::server
