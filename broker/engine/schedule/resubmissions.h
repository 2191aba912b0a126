#pragma once

#include <utility>
#include <vector>

#include "broker/engine/api/commands.h"

namespace holler::engine {

// Commands whose failure nobody could be told of, such as a client's leaving. If the durable lane
// rolls them back, they are submitted again.
class Resubmissions {
 public:
  // Before it runs.
  void record(ClientId client, Command command) {
    recorded_.push_back({client, 0, std::move(command)});
  }
  void committed() { recorded_.clear(); }
  void roll_back() {
    for (Submission& submission : std::exchange(recorded_, {}))
      due_.push_back(std::move(submission));
  }

  const std::vector<Submission>& due() const { return due_; }
  std::vector<Submission> take_due() { return std::exchange(due_, {}); }

 private:
  std::vector<Submission> recorded_;
  std::vector<Submission> due_;
};

}  // namespace holler::engine
