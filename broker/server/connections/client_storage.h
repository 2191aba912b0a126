#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "broker/core/error.h"
#include "broker/server/storage/storage_session.h"
#include "broker/server/storage/stored_output.h"

namespace holler::server {

class Client;

// The storage session of a client that has a connection. It paces storage by the connection's
// backlog, knows which jobs never left the broker, and delays a close until all is answered.
class ClientStorage final : public StorageSession {
 public:
  ClientStorage(Client& client, ShardContext& shard, StorageLink& link);

  // Closes the client, with this error or none, when storage has answered its commands.
  void close_when_answered(const core::Refusal& final_error);
  bool is_closing() const { return final_error_.has_value(); }
  // The session is about to send this much ahead of the output that it withholds.
  void on_output_inserted(std::size_t bytes);
  void on_written();
  std::size_t output_memory() const { return output_.memory(); }

 private:
  std::size_t backlog() const override;
  std::string description() const override;
  std::string actor(const core::Namespace& where) const override;
  bool sees_whole_broker() const override;
  bool takes_job(const engine::JobDelivery& job) const override;
  void on_submitted(std::size_t work) override;
  void on_answered() override;
  void on_replay_answered() override;
  void on_blocked(const engine::Blocked& blocked) override;
  void begin_output() override;
  void end_output(engine::LastSent job_before) override;
  engine::LastSent discard_unsent_jobs(engine::LastSent last) override;
  // The offset in the connection's output at which the next job would begin.
  std::uint64_t end_of_output() const;

  Client& client_;
  const net::Loop& loop_;
  StoredOutput output_;
  // Recorded by begin_output().
  std::uint64_t begin_offset_ = 0;
  std::size_t begin_memory_ = 0;
  std::optional<core::Refusal> final_error_;
};

}  // namespace holler::server
