#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "holler/v1/frames.pb.h"

namespace holler::detail {

// The queues in memory that this client has declared, so that it can declare them again when their
// broker has lost them. A durable queue needs no such help. Not thread-safe.
class MemoryQueues {
 public:
  // Set in the id of its DeclareQueue frames.
  static constexpr std::uint64_t kRedeclareId = std::uint64_t{1} << 60U;

  // Takes note of a query that has succeeded, if it declares, changes, unbinds or drops such a
  // queue.
  void note(const v1::ClientFrame& query);
  void redeclare_all(std::string& out);
  // For a queue, or its NAME.dead, that has gone. True if that is to be undone, which `out` does.
  bool on_queue_gone(std::string_view name, bool was_lost, std::string& out);
  // Returns the name of the queue.
  std::string on_result(const v1::Result& result);
  bool has_temporary() const;

 private:
  struct Queue {
    v1::QueueSettings settings;
    std::set<std::string> patterns;
    // The broker refused to declare it again, as it does while a dead connection still owns it.
    bool is_refused = false;
  };

  void redeclare(const std::string& name, const Queue& queue, std::string& out);

  std::map<std::string, Queue, std::less<>> queues_;
  std::map<std::uint64_t, std::string> unanswered_;  // By frame id.
  std::uint64_t last_id_ = kRedeclareId;
};

}  // namespace holler::detail
