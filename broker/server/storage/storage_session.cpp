#include "broker/server/storage/storage_session.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <variant>

#include "broker/auth/rights.h"
#include "broker/core/chat/topics.h"
#include "broker/engine/api/permissions.h"
#include "broker/server/storage/admin_acts.h"
#include "broker/server/storage/command_cost.h"

namespace holler::server {
namespace {

constexpr std::size_t kCommandWork = 2 * core::kKiB;
constexpr std::size_t kMessageWork = 512;
// A batch is answered as a whole, so a large one would delay its first entries.
constexpr std::size_t kMaxBatchBytes = 512 * core::kKiB;

}  // namespace

StorageSession::StorageSession(pubsub::Endpoint& endpoint, StorageLink& link, Stats& stats)
    : endpoint_(endpoint), link_(link), stats_(stats) {
  link_.attach(endpoint_.id(), *this);
}

StorageSession::~StorageSession() { link_.detach(endpoint_.id()); }

bool StorageSession::is_busy() const {
  return unanswered_bytes_ + kCommandOverhead * deferred_answers_ > link_.quota_per_session();
}

void StorageSession::set_unanswered(std::size_t bytes, bool is_blocked) {
  if ((bytes > 0) != has_unanswered()) link_.count_active_session(bytes > 0);
  if (is_blocked_ || is_blocked) {
    const std::size_t before = is_blocked_ ? unanswered_bytes_ : 0;
    const std::size_t change = (is_blocked ? bytes : 0) - before;  // It wraps around to subtract.
    if (full_namespace_ != nullptr) {
      full_namespace_->blocked_bytes += change;
      stats_.memory_blocked_at_caps.add(change);
    } else {
      stats_.memory_blocked.add(change);
      if (!is_blocked) stats_.unblockings.add();
    }
  }
  unanswered_bytes_ = bytes;
  is_blocked_ = is_blocked;
}

session::CommandId StorageSession::submit(engine::Command command) {
  return submit_to(endpoint_.routes().shared, std::move(command));
}

void StorageSession::submit_in(const core::Namespace& where, engine::Command command,
                               session::AnswerCallback callback) {
  if (auto refusal = auth::permit_namespace(endpoint_.account(), where)) {
    submit(engine::Refused{std::move(*refusal)}, std::move(callback));
  } else {
    when_answered(submit_to(where, std::move(command)), std::move(callback));
  }
}

session::CommandId StorageSession::submit_to(const core::Namespace& where,
                                             engine::Command command) {
  endpoint_.router().flush();
  if (has_left_) return 0;
  std::size_t work = kCommandWork;
  if (auto refusal = check_and_count(command, work)) command = engine::Refused{std::move(*refusal)};
  if (auto* consume = std::get_if<engine::Consume>(&command)) consume->holder = description();
  if (auto* batch = std::get_if<engine::Publish>(&command)) {
    batch->user = endpoint_.account()->name;
    for (engine::Publish::Entry& entry : batch->entries) {
      if (core::is_room(entry.message.routing_key()))
        entry.message.speaker = endpoint_.router().presence().nicknames().name_of(endpoint_);
    }
  }
  if (auto* get = std::get_if<engine::Get>(&command)) get->holder = description();
  if (auto* backup = std::get_if<engine::ReadBackup>(&command))
    backup->of_all_namespaces = sees_whole_broker();
  if (auto* list = std::get_if<engine::ListQueues>(&command))
    list->of_all_namespaces &= sees_whole_broker();
  const std::string act = describe_admin_act(command);
  const session::CommandId id = enqueue(std::move(command), work, where.index);
  if (!act.empty()) link_.log_when_answered(actor(where) + " asked to " + act);
  return id;
}

session::CommandId StorageSession::enqueue(engine::Command command, std::size_t work,
                                           core::NamespaceIndex ns) {
  const StorageLink::Cost cost = cost_of(command);
  is_consumer_ |= std::holds_alternative<engine::Consume>(command);
  set_unanswered(unanswered_bytes_ + cost.quota_bytes, is_blocked_);
  on_submitted(work);
  return link_.submit({endpoint_.id(), 0, std::move(command), user_for_engine(), ns}, cost);
}

template <class Batch>
Batch* StorageSession::find_open_batch() {
  return open_batch_bytes_ < kMaxBatchBytes ? std::get_if<Batch>(link_.find_open(open_batch_id_))
                                            : nullptr;
}

void StorageSession::grow_batch(std::size_t bytes) {
  open_batch_bytes_ += bytes;
  link_.grow_open(bytes);
  set_unanswered(unanswered_bytes_ + bytes, is_blocked_);
  on_submitted(kMessageWork);
}

// The router has checked and counted the message. Unlike submit(), this does not flush its batch.
session::BatchEntry StorageSession::publish(std::string_view topic, const core::Message& message,
                                            engine::Publish::Source source,
                                            engine::ScopeId blocking_scope) {
  if (has_left_) return {};
  const std::string& user = endpoint_.account()->name;
  auto* batch = find_open_batch<engine::Publish>();
  if (batch == nullptr || batch->scope != blocking_scope || batch->user != user) {
    // Confirms must not wait with a later message: a worker acks a job only once its result is
    // confirmed, and that ack may be what makes room.
    const bool may_wait = blocking_scope != 0;
    open_batch_id_ = enqueue(engine::Publish{.scope = blocking_scope,
                                             .waits_for_room = may_wait,
                                             .user = user,
                                             .wants_partial_answers = may_wait},
                             kCommandWork, endpoint_.ns());
    batch = &std::get<engine::Publish>(*link_.find_open(open_batch_id_));
    // Batches of a steady publisher are alike, and growing one would move all of its entries.
    const std::size_t expected = std::bit_ceil(last_batch_entries_);
    batch->entries.reserve(expected);
    if (expected > 1) grow_batch(expected * sizeof(engine::Publish::Entry));
    open_batch_bytes_ = 0;  // Only what is in use counts toward its limit.
  }
  std::vector<engine::Publish::Entry>& entries = batch->entries;
  std::shared_ptr<const core::MessageOptions> options;
  if (message.options != nullptr) {
    if (!entries.empty()) options = entries.back().message.options;
    if (!options || *options != *message.options) {
      options = std::make_shared<core::MessageOptions>(*message.options);
    }
  }
  engine::Publish::Entry& entry = entries.emplace_back();
  entry.source = source;
  entry.message.topic = topic;
  entry.message.payload = message.payload;
  if (!message.headers.empty()) entry.message.headers = message.headers;
  if (!message.reply.empty()) entry.message.reply = message.reply;
  if (!message.speaker.empty()) entry.message.speaker = message.speaker;
  entry.message.options = std::move(options);
  grow_batch(memory_of(entry));
  last_batch_entries_ = static_cast<std::uint32_t>(entries.size());
  return {open_batch_id_, last_batch_entries_ - 1};
}

session::BatchEntry StorageSession::settle(engine::DeliveryId job, engine::Settle::Action action,
                                           std::optional<core::Duration> delay,
                                           std::string_view error) {
  endpoint_.router().flush();
  std::string kept_error = error.empty() ? std::string() : engine::job_error(error);
  auto* batch = find_open_batch<engine::Settle>();
  if (batch == nullptr || batch->action != action || batch->delay != delay ||
      batch->error != kept_error) {
    open_batch_id_ = submit(engine::Settle{
        .deliveries = {job}, .action = action, .delay = delay, .error = std::move(kept_error)});
    open_batch_bytes_ = 0;
    return {open_batch_id_};
  }
  batch->deliveries.push_back(job);
  grow_batch(kDeliveryOverhead);
  return {open_batch_id_, static_cast<std::uint32_t>(batch->deliveries.size() - 1)};
}

core::Refusal StorageSession::check_and_count(const engine::Command& command, std::size_t& work) {
  if (auto refusal = engine::permit(endpoint_.account(), command)) return refusal;
  const auto* batch = std::get_if<engine::Publish>(&command);
  if (batch == nullptr) return std::nullopt;

  // These messages have not passed the router, which checks and counts all others.
  pubsub::Router& router = endpoint_.router();
  std::size_t bytes = 0;
  for (const engine::Publish::Entry& entry : batch->entries) {
    if (auto refusal = router.check_size(entry.message.view())) return refusal;
    bytes += entry.message.payload.size();
  }
  const pubsub::MemoryLimit& memory = router.setup().memory;
  if (batch->waits_for_room) {
    if (auto refusal = memory.check_room_to_block(endpoint_.routes().shared, bytes)) return refusal;
  }
  if (auto refusal = memory.check_room_for_storage(bytes)) return refusal;
  endpoint_.routes().counters.count_in(batch->entries.size(), bytes);
  for (const engine::Publish::Entry& entry : batch->entries) {
    const core::OwnedMessage& message = entry.message;
    if (message.exchange() != core::kTopicExchange) continue;
    router.traffic().count(endpoint_.ns(), message.routing_key(), 1, message.payload.size());
  }
  work += kMessageWork * batch->entries.size();
  return std::nullopt;
}

const std::shared_ptr<const core::User>& StorageSession::user_for_engine() {
  if (user_) return user_;
  const core::User* user = endpoint_.account();
  if (user == nullptr) {
    user_ = std::make_shared<core::User>();
  } else if (!user->rights.unlimited) {
    user_ = std::make_shared<core::User>(core::User{.name = user->name,
                                                    .rights = user->rights,
                                                    .namespaces = user->namespaces,
                                                    .is_from_token = user->is_from_token});
  }
  return user_;
}

void StorageSession::when_answered(session::CommandId command, session::AnswerCallback callback) {
  if (command == 0) return;
  if (command == open_batch_id_ && link_.find_open(command) != nullptr) {
    grow_batch(kCallbackOverhead);
  }
  link_.when_answered(
      command, {std::move(callback), command == open_batch_id_ ? last_batch_entries_ : UINT32_MAX});
}

void StorageSession::subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                                    session::AnswerCallback on_start,
                                    session::ResumeCallback on_skipped) {
  replays_.start(start, std::move(pattern), tag, std::move(on_start), std::move(on_skipped));
}

void StorageSession::write_kept_jobs(const std::function<void()>& write) {
  begin_output();
  write();
  end_output(std::exchange(last_kept_job_, last_job_));
}

void StorageSession::stop_waiting(engine::ScopeId scope) {
  if (!has_left_) submit_without_answer(engine::StopWaiting{scope});
}

void StorageSession::receive(const engine::Answer& answer, std::size_t bytes,
                             std::span<const StorageLink::Callback> callbacks) {
  if (has_left_) return;
  set_unanswered(unanswered_bytes_ - bytes, is_blocked_);
  const auto report = [&](const engine::Answer& shown) {
    for (const StorageLink::Callback& callback : callbacks) {
      if (!has_left_) callback.call(shown);
    }
  };
  if (answer.results) {
    count_as_stored_output([&] { report(visible_answer(answer)); });
  } else {
    report(answer);
  }
  on_answered();
}

engine::Answer StorageSession::visible_answer(engine::Answer answer) const {
  const core::User* user = endpoint_.account();
  if (user == nullptr || !user->rights.may_monitor()) {
    answer.results = std::make_shared<engine::Results>(
        engine::visible_part(user == nullptr ? core::Rights() : user->rights, *answer.results));
  }
  if (!std::ranges::all_of(answer.results->queues, &engine::QueueSummary::has_counts)) {
    answer.refusal = {core::ErrorCode::kStorage,
                      "storage cannot be reached, so the queues' counts are not known"};
  }
  return answer;
}

void StorageSession::receive(const engine::JobDelivery& job) {
  if (has_left_) return;  // Leaving has returned it.
  if (!takes_job(job)) {
    submit_without_answer(engine::Cancel{job.queue, job.tag});
    if (!job.finished) {
      submit_without_answer(engine::Settle{{job.delivery}, engine::Settle::Action::kReturn});
      return;
    }
  }
  job_bytes_to_credit_ += job.memory_bytes();
  count_as_stored_output([&] {
    job.mark_sent(last_job_);
    endpoint_.deliver_job(job);
  });
}

void StorageSession::receive(const engine::ConsumerEnded& ended) {
  if (!has_left_) endpoint_.sinks().jobs->on_consumer_ended(ended);
}

void StorageSession::receive(const engine::ScopeTimedOut& timed_out) {
  if (!has_left_) endpoint_.sinks().jobs->on_timed_out(timed_out);
}

void StorageSession::receive(const engine::ReplayChunk& replayed) {
  replays_.receive(replayed);
  request_more();
}

void StorageSession::receive(const engine::Blocked& blocked) {
  if (has_left_) return;
  set_unanswered(unanswered_bytes_, /*is_blocked=*/false);  // Its cause may be another one now.
  core::Namespace& ns = endpoint_.routes().shared;
  const bool is_at_cap = blocked.may_be_at_cap && (ns.max_memory != 0 || ns.max_disk != 0);
  full_namespace_ = is_at_cap ? &ns : nullptr;
  set_unanswered(unanswered_bytes_, !blocked.reason.empty());
  on_blocked(blocked);
}

// Jobs and history go at the reader's pace, so neither builds a backlog.
void StorageSession::request_more() {
  if (has_left_) return;
  if (has_room() && job_bytes_to_credit_ > window() / 4) {
    submit_without_answer(engine::JobsWritten{std::exchange(job_bytes_to_credit_, 0)});
  }
  replays_.request_chunk();
}

void StorageSession::set_paused(bool is_paused) {
  if (is_consumer_ && !has_left_ && std::exchange(is_paused_, is_paused) != is_paused) {
    submit_without_answer(engine::Paused{is_paused});
  }
}

void StorageSession::on_rights_changed() {
  user_.reset();
  open_batch_id_ = 0;  // It may be for another namespace.
  if (has_left_ || (!is_consumer_ && !has_unanswered() && replays_.empty())) return;
  submit_without_answer(engine::UpdateRights{user_for_engine()});
}

void StorageSession::leave() {
  if (std::exchange(has_left_, true)) return;
  set_unanswered(0, /*is_blocked=*/false);
  replays_.clear();
  submit_without_answer(engine::Leave{is_orderly_, discard_unsent_jobs(last_job_)});
}

}  // namespace holler::server
