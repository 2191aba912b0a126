// Measures the SQLite store alone: store_bench DIRECTORY [JOBS
// [plain|one-key|ids|keys|delayed|history]]. The directory must be new.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <exception>
#include <string>
#include <vector>

#include "broker/store/sqlite/open.h"

namespace holler::store {
namespace {

constexpr std::size_t kGroup = 1000;
constexpr Time kStart{std::chrono::hours(500'000)};
constexpr Time kLater = kStart + std::chrono::hours(24);

template <class Work>
void measure(const char* name, std::size_t jobs, Work work) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  work();
  const double cpu = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%-12s %8.3f s, %8.3f s of CPU, %9.0f jobs a CPU second, peak %ld MiB\n", name,
              elapsed.count(), cpu, static_cast<double>(jobs) / cpu, usage.ru_maxrss / 1024);
}

class Bench {
 public:
  Bench(const std::string& directory, std::string shape)
      : options_{.directory = directory}, shape_(std::move(shape)) {}

  void run(std::size_t jobs) {
    store_ = sqlite::open_on_disk(options_);
    if (shape_ == "history") {
      measure("append", jobs, [&] { append_history(jobs); });
      return;
    }
    queue_ = store_->jobs().create_queue({.name = "bench"});
    // Jobs with one key go out one to a commit.
    const std::size_t trips = has_one_key() ? kGroup : 200 * kGroup;
    measure("whole trip", trips, [&] {
      for (std::size_t done = 0; done < trips; done += kGroup) {
        append();
        drain(kGroup);
      }
    });
    measure("append", jobs, [&] {
      for (std::size_t done = 0; done < jobs; done += kGroup) append();
    });
    store_.reset();
    measure("open, claim", 1, [&] {
      store_ = sqlite::open_on_disk(options_);
      drain(1);
    });
  }

 private:
  bool has_one_key() const { return shape_ == "one-key" || shape_ == "ids"; }

  void append_history(std::size_t messages) {
    store_->history().keep({content_.topic, 100 * kGroup}, kStart);
    for (std::size_t done = 0; done < messages; done += kGroup) {
      store_->history().append(std::vector<const OwnedMessage*>(kGroup, &content_), kStart);
      store_->commit();
    }
  }

  void append() {
    std::vector<std::string> keys(kGroup);
    std::vector<NewJob> group;
    for (std::string& key : keys) {
      ++appended_;
      if (shape_ == "keys") key = "order-" + std::to_string(appended_);
      if (has_one_key()) key = "order";
      if (shape_ == "ids") {
        const std::string id = "publish-" + std::to_string(appended_);
        if (!store_->jobs().remembers(id, kStart)) store_->jobs().remember(id, kLater);
      }
      const Duration delay(shape_ == "delayed" ? appended_ : 0);
      if (!store_->has_room(content_.size())) throw std::runtime_error("the disk is full");
      group.push_back({.queue = queue_, .message = &content_, .key = key, .delay = delay});
    }
    store_->jobs().append(group, kStart);
    store_->commit();
  }

  void drain(std::size_t jobs) {
    while (jobs > 0) {
      std::vector<Settlement> done;
      for (const Job& job : store_->jobs().claim(queue_, {jobs, core::kMiB}, kLater).jobs) {
        done.push_back({.queue = queue_, .job = job.id});
      }
      if (done.empty()) throw std::runtime_error("jobs are missing");
      store_->commit();
      store_->jobs().settle(done, kLater);
      store_->commit();
      jobs -= done.size();
    }
  }

  sqlite::Options options_;
  std::string shape_;
  OwnedMessage content_{.topic = "bench.jobs", .payload = std::string(128, 'x')};
  std::unique_ptr<Store> store_;
  QueueId queue_ = 0;
  std::int64_t appended_ = 0;
};

}  // namespace
}  // namespace holler::store

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) {
    throw std::runtime_error(
        "usage: store_bench DIRECTORY [JOBS [plain|one-key|ids|keys|delayed|history]]");
  }
  holler::store::Bench(words[0], words.size() > 2 ? words[2] : "plain")
      .run(words.size() > 1 ? std::stoul(words[1]) : 1'000'000);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
