#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "broker/engine/api/events.h"
#include "broker/pubsub/endpoint.h"
#include "broker/server/shards/stats.h"
#include "broker/server/storage/client_replays.h"
#include "broker/server/storage/storage_link.h"
#include "broker/session/storage.h"

namespace holler::server {

// One endpoint's use of queues and history: its commands, jobs and replays. It needs no connection;
// ClientStorage adds what concerns one. It runs on its shard's thread, and must leave() before it
// is destroyed.
class StorageSession : public session::Storage {
 public:
  StorageSession(pubsub::Endpoint& endpoint, StorageLink& link, Stats& stats);
  StorageSession(const StorageSession&) = delete;
  StorageSession& operator=(const StorageSession&) = delete;
  virtual ~StorageSession();

  using Storage::submit;
  session::CommandId submit(engine::Command command) final;
  void submit_in(const core::Namespace& where, engine::Command command,
                 session::AnswerCallback callback) final;
  void when_answered(session::CommandId command, session::AnswerCallback callback) final;
  void subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                      session::AnswerCallback on_start, session::ResumeCallback on_skipped) final;
  session::BatchEntry publish(std::string_view topic, const core::Message& message,
                              engine::Publish::Source source, engine::ScopeId blocking_scope) final;
  session::BatchEntry settle(engine::DeliveryId job, engine::Settle::Action action,
                             std::optional<core::Duration> delay, std::string_view error) final;
  core::ClientId client_id() const final { return endpoint_.id(); }
  void write_kept_jobs(const std::function<void()>& write) override;
  void count_jobs_as_unsent() final { last_job_ = last_kept_job_ = {}; }
  void stop_waiting(engine::ScopeId scope) final;
  void set_deferred_answers(std::size_t count) final { deferred_answers_ = count; }
  bool is_busy() const final;

  bool has_unanswered() const { return unanswered_bytes_ > 0; }
  // Its publishes wait for room in a store.
  bool is_blocked() const { return is_blocked_; }
  ClientReplays& replays() { return replays_; }
  // A consumer that is not read cannot settle its jobs, so their deadlines stand still.
  void set_paused(bool is_paused);
  void on_rights_changed();
  // Its unfinished jobs will be charged no attempt.
  void mark_leave_orderly() { is_orderly_ = true; }
  // Returns its jobs to their queues, and ends all that it has under way.
  void leave();

  // StorageLink calls these.
  void receive(const engine::Answer& answer, std::size_t bytes,
               std::span<const StorageLink::Callback> callbacks);
  void receive(const engine::JobDelivery& job);
  void receive(const engine::ConsumerEnded& ended);
  void receive(const engine::ScopeTimedOut& timed_out);
  void receive(const engine::ReplayChunk& replayed);
  void receive(const engine::Blocked& blocked);

 protected:
  bool has_left() const { return has_left_; }
  // Asks for more jobs and history, if the backlog has room for them.
  void request_more();

  virtual std::size_t backlog() const { return 0; }
  // For listings of the jobs that it holds.
  virtual std::string description() const { return "the broker"; }
  // For the log of administrative acts.
  virtual std::string actor(const core::Namespace& /*where*/) const { return "admin: the broker"; }
  // As session::Login has it.
  virtual bool sees_whole_broker() const { return false; }
  // False once it can no longer settle a job.
  virtual bool takes_job(const engine::JobDelivery& /*job*/) const { return true; }
  // `work` is as session::FlowControl counts it.
  virtual void on_submitted(std::size_t /*work*/) {}
  virtual void on_answered() {}
  virtual void on_replay_answered() {}
  virtual void on_blocked(const engine::Blocked& /*blocked*/) {}
  // These surround output that comes from storage. `job_before` is the last job ahead of it.
  virtual void begin_output() {}
  virtual void end_output(engine::LastSent /*job_before*/) { request_more(); }
  // Given the last job that a sink has had, returns the last that may have reached the consumer.
  virtual engine::LastSent discard_unsent_jobs(engine::LastSent last) { return last; }

 private:
  friend class ClientReplays;

  pubsub::Endpoint& endpoint() const { return endpoint_; }
  void submit_without_answer(engine::Command command) {
    link_.submit_without_answer(endpoint_.id(), std::move(command), endpoint_.ns());
  }
  bool has_room() const { return backlog() <= window() / 2; }
  std::size_t window() const { return endpoint_.router().setup().limits.storage_window(); }
  void count_as_stored_output(const auto& write) {
    const engine::LastSent job_before = last_job_;
    begin_output();
    write();
    end_output(job_before);
  }
  session::CommandId enqueue(engine::Command command, std::size_t work, core::NamespaceIndex ns);
  session::CommandId submit_to(const core::Namespace& where, engine::Command command);
  // The last command, if it is of this type and may still grow.
  template <class Batch>
  Batch* find_open_batch();
  void grow_batch(std::size_t bytes);
  core::Refusal check_and_count(const engine::Command& command, std::size_t& work);
  engine::Answer visible_answer(engine::Answer answer) const;
  const std::shared_ptr<const core::User>& user_for_engine();
  void set_unanswered(std::size_t bytes, bool is_blocked);

  pubsub::Endpoint& endpoint_;
  StorageLink& link_;
  Stats& stats_;
  std::shared_ptr<const core::User> user_;  // A copy, because a reload replaces the endpoint's.
  ClientReplays replays_{*this};
  std::size_t unanswered_bytes_ = 0;
  std::size_t deferred_answers_ = 0;
  std::size_t job_bytes_to_credit_ = 0;  // The engine still counts them toward the window.
  engine::LastSent last_job_;
  engine::LastSent last_kept_job_;        // Of those that write_kept_jobs() has written.
  session::CommandId open_batch_id_ = 0;  // Of publish() or settle().
  std::size_t open_batch_bytes_ = 0;
  std::uint32_t last_batch_entries_ = 0;  // Of the last batch of publish().

  core::Namespace* full_namespace_ = nullptr;  // If it is blocked by that one's cap.
  bool is_blocked_ = false;
  bool is_consumer_ = false;
  bool is_paused_ = false;
  bool is_orderly_ = false;
  bool has_left_ = false;
};

}  // namespace holler::server
