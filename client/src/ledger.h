#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "client/src/outcome.h"

namespace holler::detail {

// One Publish or Settle frame, from its first item until the broker's Result.
struct Parcel {
  enum class Kind {
    kMessages,
    kRepeatable,  // Messages that all have an id.
    kVerdicts,
  };

  struct Receipt {
    std::uint32_t index;
    std::shared_ptr<Outcome> outcome;
  };

  // Counts one more item, from the calling thread. The receipt may be null.
  void add(std::shared_ptr<Outcome> receipt);

  Kind kind = Kind::kMessages;
  std::uint64_t id = 0;
  std::string frame;  // From when it is sealed until it is sent or, if repeatable, answered.
  // By the wall clock, since the steady one stands still while a machine sleeps.
  std::optional<std::chrono::system_clock::time_point> first_sent;
  std::size_t cost = 0;
  std::uint32_t messages = 0;
  std::vector<Receipt> receipts;  // In order, for the messages that have a future.
  std::vector<std::thread::id> publishers;
};

// Tells everyone concerned of messages and verdicts that were not accepted: their futures or else
// on_error at once, and flush() later. Its owner locks.
class Ledger {
 public:
  explicit Ledger(std::function<void(Error)> report) : report_(std::move(report)) {}

  void fail(const Parcel& parcel, std::uint32_t first, std::uint32_t count, const Error& error);
  void fail(const Parcel& parcel, const Error& error) { fail(parcel, 0, parcel.messages, error); }
  // Throws the first failure, up to that parcel, that the calling thread has to hear of.
  void throw_news(std::uint64_t through);

 private:
  struct News {
    Error error;
    std::uint64_t first_parcel;
    std::uint64_t last_parcel;
  };

  std::function<void(Error)> report_;
  // By publisher, or one thread's flush() could swallow what another's must throw. The id of no
  // thread stands for whoever flushes next.
  std::map<std::thread::id, News> news_;
};

}  // namespace holler::detail
