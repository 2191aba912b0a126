#include "broker/server/connections/client_storage.h"

#include <utility>

#include "broker/server/connections/client.h"

namespace holler::server {

ClientStorage::ClientStorage(Client& client, ShardContext& shard, StorageLink& link)
    : StorageSession(client, link, shard.stats),
      client_(client),
      loop_(shard.loop),
      output_(shard.stats.memory_stored_output) {}

void ClientStorage::close_when_answered(const core::Refusal& final_error) {
  if (is_closing()) return;
  final_error_.emplace(final_error);
  stop_waiting(0);  // Room for its publishes may never come.
}

std::size_t ClientStorage::backlog() const { return client_.backlog(); }

std::string ClientStorage::description() const {
  const session::ConnectionInfo info = client_.describe();
  return (info.name.empty() ? "" : info.name + " ") + "(" +
         (info.user.empty() ? "" : "user " + info.user + ", ") + info.protocol + " from " +
         info.address + ")";
}

std::string ClientStorage::actor(const core::Namespace& where) const {
  return client_.actor(&where);
}

bool ClientStorage::sees_whole_broker() const { return client_.sees_whole_broker(); }

bool ClientStorage::takes_job(const engine::JobDelivery& job) const {
  return !is_closing() && (!client_.connection().has_input_ended() ||
                           client_.protocol_session().sinks().jobs->takes_after_end_of_input(job));
}

void ClientStorage::on_submitted(std::size_t work) {
  client_.spend(work);
  if (is_busy()) client_.exhaust_budget();
}

void ClientStorage::on_answered() {
  client_.check_backlog(client_.id());
  client_.resume_later();
  if (final_error_ && !has_unanswered()) client_.close_with(*std::exchange(final_error_, {}));
}

void ClientStorage::on_replay_answered() { client_.resume_later(); }

void ClientStorage::on_blocked(const engine::Blocked& blocked) {
  client_.protocol_session().on_storage_blocked(blocked);
}

std::uint64_t ClientStorage::end_of_output() const {
  const net::Connection& connection = client_.connection();
  return connection.bytes_written() +
         (client_.waits_for_window() ? backlog() : connection.backlog());
}

void ClientStorage::begin_output() {
  begin_offset_ = end_of_output();
  begin_memory_ = loop_.output_memory();
}

void ClientStorage::end_output(engine::LastSent job_before) {
  const std::uint64_t end = end_of_output();
  if (has_left() || end <= begin_offset_) return;
  output_.add({begin_offset_, end, excess_over(loop_.output_memory(), begin_memory_), job_before});
}

void ClientStorage::on_output_inserted(std::size_t bytes) {
  const net::Connection& connection = client_.connection();
  output_.shift(connection.bytes_written() + connection.backlog(), bytes);
}

void ClientStorage::on_written() {
  if (client_.connection().has_lost_output()) return;  // Its backlog was dropped, and not written.
  output_.on_written(backlog() == 0 ? UINT64_MAX : client_.connection().bytes_written());
  request_more();
}

// A job that never left the broker is charged no attempt.
engine::LastSent ClientStorage::discard_unsent_jobs(engine::LastSent last) {
  const net::Connection& connection = client_.connection();
  if (!client_.is_cut_off() && !connection.has_lost_output()) return last;
  return output_.discard_from(connection.bytes_begun()).value_or(last);
}

}  // namespace holler::server
