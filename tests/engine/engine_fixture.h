#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "broker/engine/engine.h"
#include "broker/store/sqlite/open.h"

namespace holler::engine {

// A real store whose next commit can be made to fail.
class BreakableStore final : public Store {
 public:
  using Fault = std::optional<StoreError::Kind>;

  BreakableStore(std::unique_ptr<Store> store, Fault& fault)
      : store_(std::move(store)), fault_(fault) {}

  bool commit() override {
    if (const Fault fault = std::exchange(fault_, {})) throw StoreError(*fault, "the disk broke");
    return store_->commit();
  }
  JobStore& jobs() override { return store_->jobs(); }
  HistoryStore& history() override { return store_->history(); }
  store::KeyValueStore& retained() override { return store_->retained(); }
  store::KeyValueStore& sessions() override { return store_->sessions(); }
  std::vector<store::Namespace> namespaces() override { return store_->namespaces(); }
  store::NamespaceId create_namespace(std::string_view name) override {
    return store_->create_namespace(name);
  }
  void rollback() override { store_->rollback(); }
  bool has_room(std::size_t bytes) override { return store_->has_room(bytes); }
  bool tidy(Time now) override { return store_->tidy(now); }
  std::unique_ptr<Backup> start_backup() override { return store_->start_backup(); }
  std::uint64_t damaged_count() override { return store_->damaged_count(); }

 private:
  std::unique_ptr<Store> store_;
  Fault& fault_;
};

// Each test program has its own kind. It finds what it stored before while the directory exists.
std::unique_ptr<Store> open_engine_store(const std::filesystem::path& directory);

// The engine on a fake clock.
class EngineFixture : public testing::Test {
 protected:
  EngineFixture() { crash_and_restart(); }
  ~EngineFixture() override {
    engine.reset();
    std::filesystem::remove_all(directory);
  }

  void crash_and_restart() {
    engine.reset();
    now += Duration(100);
    engine.emplace(
        Engine::Setup{.open_disk =
                          [this] {
                            return std::make_unique<BreakableStore>(open_engine_store(directory),
                                                                    fault);
                          },
                      .open_memory = [] { return sqlite::open_in_memory(4 * core::kMiB); },
                      .disk_exists = std::filesystem::exists(directory),
                      .warn = [this](std::string_view text) { warnings.emplace_back(text); },
                      .memory_limit = 4 * core::kMiB,
                      .caps = caps,
                      .output_room = [this] { return output_room; },
                      .small_output_room = [this] { return small_output_room; },
                      .permit = permit},
        now);
    run_until_idle();
  }

  std::uint64_t submit(core::ClientId client, Order order) {
    engine->submit({client, ++last_ticket, std::move(order), users[client]});
    return last_ticket;
  }

  void run_until_idle() {
    for (int groups = 0; engine->next_run() <= now; ++groups) {
      ASSERT_LT(groups, 1000) << "the engine never rests";
      for (const Event& event : engine->run(now)) note(event);
      output_room -= std::min(output_room, engine->status().output_bytes);
    }
  }

  void note(const Event& event) {
    if (const auto* answer = std::get_if<Answer>(&event.news)) answers[answer->ticket] = *answer;
    if (const auto* job = std::get_if<JobDelivery>(&event.news))
      handouts.emplace_back(event.client, *job);
    if (const auto* news = std::get_if<Blocked>(&event.news)) blocked[event.client] = news->reason;
    if (const auto* news = std::get_if<ConsumerEnded>(&event.news)) ended.push_back(news->tag);
    if (const auto* news = std::get_if<Replayed>(&event.news)) {
      replayed.emplace_back(event.client, *news);
    }
    if (const auto* news = std::get_if<Live>(&event.news))
      live.push_back(news->message.content.topic);
    if (std::holds_alternative<PatternsCleared>(event.news)) patterns.clear();
    if (const auto* news = std::get_if<PatternChanged>(&event.news)) {
      patterns[news->pattern] += news->added ? 1 : -1;
    }
  }

  // "ok", or the error's code.
  std::string outcome(std::uint64_t ticket) {
    run_until_idle();
    const core::Refusal& refusal = answers.at(ticket).refusal;
    return std::string(refusal ? core::name(refusal->code) : "ok");
  }
  std::string run(core::ClientId client, Order order) {
    return outcome(submit(client, std::move(order)));
  }

  Counts counts(std::string_view name) {
    EXPECT_EQ(run(1, ListQueues()), "ok");
    for (const QueueSummary& queue : answers.at(last_ticket).results->queues) {
      if (queue.name == name) return queue.counts;
    }
    ADD_FAILURE() << "no queue " << name;
    return {};
  }

  void pass(Duration time) {
    now += time;
    run_until_idle();
  }

  std::filesystem::path directory = testing::TempDir() + "engine" + std::to_string(::getpid());
  Time now{std::chrono::days(20'000)};
  BreakableStore::Fault fault;
  std::size_t output_room = SIZE_MAX;
  std::size_t small_output_room = 0;
  Caps caps;
  Engine::Permit permit = Engine::Setup().permit;
  std::optional<Engine> engine;
  std::uint64_t last_ticket = 0;
  std::map<std::uint64_t, Answer> answers;
  std::vector<std::pair<core::ClientId, JobDelivery>> handouts;
  std::map<core::ClientId, std::shared_ptr<const core::User>> users;
  std::map<core::ClientId, std::string> blocked;
  std::map<std::string, int> patterns;  // As a shard knows them.
  std::vector<std::pair<core::ClientId, Replayed>> replayed;
  std::vector<core::Tag> ended;
  std::vector<std::string> live;
  std::vector<std::string> warnings;
};

}  // namespace holler::engine
