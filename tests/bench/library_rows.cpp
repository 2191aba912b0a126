#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include "tests/bench/row.h"

namespace holler::bench {
namespace {

// The window is topped up a part at a time, so the two threads seldom meet.
constexpr std::size_t kParts = 4;

// Checks deliveries on the library's thread, and tells the publisher of each good part.
class Inspector {
 public:
  Inspector(const Feed& feed, std::size_t part) : feed_(feed), part_(part) {}

  void take(std::string_view topic, std::string_view payload) {
    const Message& due = feed_[next_];
    all_good_ = all_good_ && topic == due.topic && payload == due.payload;
    if (!all_good_) return;
    if (++next_ == feed_.size()) next_ = 0;
    if (++good_ % part_ != 0) return;
    const std::scoped_lock lock(mutex_);
    ++parts_;
    part_done_.notify_one();
  }

  void await_part() {
    std::unique_lock lock(mutex_);
    if (!part_done_.wait_for(lock, std::chrono::seconds(10), [this] { return parts_ > 0; })) {
      throw std::runtime_error("a delivery was wrong or missing");
    }
    --parts_;
  }

  // Only once the library has ended.
  void audit(std::size_t published) const {
    if (all_good_ && good_ == published) return;
    throw std::runtime_error(fmt::format("more came than the {} deliveries due", published));
  }

 private:
  const Feed& feed_;
  std::size_t part_;
  std::size_t next_ = 0;
  std::size_t good_ = 0;
  bool all_good_ = true;

  std::mutex mutex_;
  std::condition_variable part_done_;
  std::size_t parts_ = 0;  // not yet awaited
};

Sample measure_library(const Trial& trial) {
  const Broker broker = trial.start();
  const Workload workload = one_topic({});
  const Feed& feed = workload.feeds.front();
  const std::size_t part = workload.window / kParts;
  Inspector inspector(feed, part);
  auto library = trial.contestant->library(
      broker, feed.front().topic,
      [&](std::string_view topic, std::string_view payload) { inspector.take(topic, payload); });

  std::uint64_t published = 0;
  const auto flood = [&](Seconds duration) {
    std::size_t in_flight = 0;
    for (const auto start = Clock::now(); Clock::now() - start < duration; ++in_flight) {
      for (; in_flight == kParts; --in_flight) inspector.await_part();
      for (std::size_t count = 0; count < part; ++count) {
        library->publish(feed[published++ % feed.size()]);
      }
    }
    library->flush();
    for (; in_flight > 0; --in_flight) inspector.await_part();
  };
  flood(trial.warm_up());
  const Meter meter(broker, [&] { return published; });
  flood(trial.duration);
  const Cost cost = meter.per_delivery();
  library.reset();
  inspector.audit(published);
  return {{1 / cost.elapsed}, cost};
}

}  // namespace

std::vector<Row> library_rows() {
  const std::string label = "through the client library, 1 to 1, 128 B";
  return {{.name = "library",
           .group = "speed",
           .method = "`128b` through `holler::Client` with its defaults, and through nats.c with "
                     "128 KiB buffers and no pending limits: two connections, a call for each "
                     "publish and a callback for each delivery. The library's threads share the "
                     "generator's CPU.",
           .figures = {{label, kPerSecond, times_best_peer(2)}},
           .measure = measure_library,
           .participants = Participants::kLibraries},
          {.name = "library-unpinned",
           .group = "unpinned",
           .method = "As `library`, with no process pinned.",
           .figures = {{label + ", unpinned", kPerSecond, times_best_peer(2)}},
           .measure = measure_library,
           .participants = Participants::kLibraries,
           .pinned = false}};
}

}  // namespace holler::bench
