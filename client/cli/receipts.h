#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "holler/client.h"

namespace holler::cli {

// What became of each line that was published. Lines are numbered from 1, as they are added.
class Receipts {
 public:
  // It waits if very many are unanswered.
  void add(Future<void> receipt, std::size_t bytes);
  void wait_for_all();

  bool any_failed() const { return !failures_.empty(); }
  // If any failed, names them on standard error, and throws the first one's error.
  void report() const;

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
  std::uint64_t answered_ = 0;
  std::size_t bytes_since_look_ = 0;
  std::vector<Failure> failures_;
};

}  // namespace holler::cli
