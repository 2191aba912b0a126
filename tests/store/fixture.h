#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "broker/store/store.h"

namespace holler::store {

using Strings = std::vector<std::string>;

constexpr Time kStart{std::chrono::hours(500'000)};
constexpr Amount kAll{1'000'000, 1024 * core::kMiB};

// A new directory, removed with all that is in it.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& bytes);
Strings payloads(const std::vector<Job>& jobs);
OwnedMessage with_envelope(OwnedMessage content, core::Envelope envelope);
// The StoreError that `work` throws. It is a failure if there is none.
StoreError error_of(const std::function<void()>& work);

// A store, a clock, and short ways to use one queue.
class StoreFixture : public testing::Test {
 protected:
  JobStore& jobs() { return store->jobs(); }
  void create_queue() { queue = jobs().create_queue({.name = "work"}); }
  // `job` gives the key, priority and delay.
  void add(const std::string& payload, NewJob job = {});
  // Each has a message of its own.
  void add_many(std::size_t count, std::size_t size, NewJob job = {});
  // One message for all of `queues`.
  void add_shared(const std::string& payload, const std::vector<QueueId>& queues);
  std::vector<QueueId> create_queues(int count);
  std::vector<Job> claim(std::size_t count = kAll.count);
  // `how` gives all but the queue and the job.
  void settle(const std::vector<Job>& held, Settlement how = {});
  Strings peek() { return payloads(jobs().peek(queue, kAll, now)); }
  Counts counts() { return jobs().counts(queue, now); }
  // Claims, removes and commits until nothing can be claimed. Returns how many jobs that was.
  std::size_t drain();
  void tidy();

  ScratchDirectory scratch;
  std::unique_ptr<Store> store;
  QueueId queue = 0;
  Time now = kStart;
};

// One kind of Store. `open` finds what it stored in that directory before, if it is durable.
struct Backend {
  const char* name;
  std::unique_ptr<Store> (*open)(const std::filesystem::path& directory, std::size_t max_bytes);
  bool durable;
};

// What every Store must do. Each kind instantiates it.
// NOLINTNEXTLINE(misc-multiple-inheritance): it is how GoogleTest gives a fixture a parameter.
class StoreContract : public StoreFixture, public testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override;
  // Loses what has not been committed: by reopening if the store is durable, or else by a rollback.
  void restart();
};

}  // namespace holler::store
