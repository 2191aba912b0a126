#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/src/ledger.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

struct Verdict {
  v1::Settle::Verdict kind;
  std::optional<Duration> delay{};

  bool operator==(const Verdict&) const = default;
};

// Gathers verdicts on jobs into few Settle frames. Its owner locks.
class Verdicts {
 public:
  struct Group {
    // Appends the frame. With the id 0, only a refusal is answered.
    void encode(std::uint64_t id, std::string& out) const;

    Verdict verdict;
    std::vector<std::uint64_t> jobs{};
    Parcel parcel{.kind = Parcel::Kind::kVerdicts};
  };

  bool empty() const { return groups_.empty(); }
  // Returns the parcel that the job has joined.
  Parcel& add(std::uint64_t job, const Verdict& verdict);
  std::vector<Group> take() { return std::exchange(groups_, {}); }
  // Takes all, as frames that ask for no answer.
  void take_frames(std::string& out);

 private:
  std::vector<Group> groups_;
};

}  // namespace holler::detail
