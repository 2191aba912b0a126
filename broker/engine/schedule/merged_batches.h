#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "broker/engine/api/events.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// Joins a client's batches of publishes, or of settlements, that pile up while it waits for another
// broker. Each would otherwise cost a round trip of its own. Their answer is split up again.
class MergedBatches {
 public:
  // Moves the entries of `next` into `last`, if the two are alike and neither has begun.
  bool merge(Task& last, Task& next);
  void split_answers(Events& events);

 private:
  struct Part {
    std::uint64_t command_id;
    std::size_t begin;
    std::size_t end;
    bool wants_partial_answers;
  };
  using Key = std::pair<ClientId, std::uint64_t>;  // With the id of the first command.

  static Answer answer_for(const Part& part, const Answer& whole);
  // Removes the parts that have had their whole answer.
  static void split(const Event& event, std::deque<Part>& parts, Events& out);

  std::map<Key, std::deque<Part>> merged_;
};

}  // namespace holler::engine
