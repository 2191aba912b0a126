#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "holler/client.h"

namespace holler::cli {

// Collects the broker's confirmations for `holler pub`, to say which input lines failed. Lines are
// numbered from 1, in the order added.
class ConfirmTracker {
 public:
  // Blocks while too many are unanswered.
  void add(Future<void> confirmation, std::size_t bytes);
  void wait_for_all();

  bool any_failed() const { return !failures_.empty(); }
  // If any failed, describes them to `print`, and throws the first one's error.
  void report(const std::function<void(std::string_view)>& print) const;

 private:
  struct Range {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };
  // The lines that failed with one code.
  struct Failure {
    Error error;
    std::vector<Range> lines;
  };

  static std::string describe(const std::vector<Range>& lines);
  void wait_for_oldest();

  std::deque<Future<void>> unanswered_;
  std::uint64_t answered_count_ = 0;
  std::size_t bytes_since_check_ = 0;
  std::vector<Failure> failures_;
};

}  // namespace holler::cli
