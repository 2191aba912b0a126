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
#include "tests/engine/commands.h"

namespace holler::engine {

// A real store whose next commit can be made to fail, or to take a while.
class BreakableStore final : public store::Store {
 public:
  using Fault = std::optional<StoreError::Kind>;

  BreakableStore(std::unique_ptr<Store> store, Fault& fault, std::function<void()>& during_commit,
                 std::size_t& job_store_calls)
      : store_(std::move(store)),
        fault_(fault),
        during_commit_(during_commit),
        job_store_calls_(job_store_calls) {}

  bool commit() override {
    if (const auto meanwhile = std::exchange(during_commit_, {})) meanwhile();
    if (const Fault fault = std::exchange(fault_, {})) throw StoreError(*fault, "the disk broke");
    return store_->commit();
  }

  store::JobStore& jobs() override {
    ++job_store_calls_;
    return store_->jobs();
  }
  store::HistoryStore& history() override { return store_->history(); }
  std::vector<store::Namespace> namespaces() override { return store_->namespaces(); }
  store::NamespaceId create_namespace(std::string_view name) override {
    return store_->create_namespace(name);
  }
  store::KeyValueStore& retained() override { return store_->retained(); }
  store::KeyValueStore& sessions() override { return store_->sessions(); }
  void rollback() override { store_->rollback(); }
  bool has_room(std::size_t bytes) override { return store_->has_room(bytes); }
  std::size_t bytes_used() override { return store_->bytes_used(); }
  bool tidy(Time now) override { return store_->tidy(now); }
  std::uint64_t bytes_in(store::NamespaceId id) override { return store_->bytes_in(id); }
  std::unique_ptr<store::Backup> start_backup(const std::optional<std::string>& only) override {
    return store_->start_backup(only);
  }
  std::uint64_t damaged_count() override { return store_->damaged_count(); }

 private:
  std::unique_ptr<Store> store_;
  Fault& fault_;
  std::function<void()>& during_commit_;
  std::size_t& job_store_calls_;
};

// Each test program has its own kind. It finds what it stored before while the directory exists.
std::unique_ptr<store::Store> open_engine_store(const std::filesystem::path& directory);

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
    patterns.clear();
    now += Duration(100);
    engine.emplace(
        Engine::Setup{
            .open_durable =
                [this] {
                  return std::make_unique<BreakableStore>(open_engine_store(directory), fault,
                                                          during_commit, job_store_calls);
                },
            .open_memory =
                [] { return sqlite::open_in_memory(4 * core::kMiB, /*max_id_bytes=*/core::kMiB); },
            .durable_store_exists = std::filesystem::exists(directory),
            .memory_limit = 4 * core::kMiB,
            .caps = caps,
            .warn = [this](std::string_view text) { warnings.emplace_back(text); },
            .find_user = [this](std::string_view name) { return find_user(name); },
            .output_room = [this] { return output_room; },
            .small_output_room = [this] { return small_output_room; },
            .namespaces = namespaces},
        now);
    run_until_idle();
  }

  UserPtr find_user(std::string_view name) const {
    for (const auto& [client, user] : users) {
      if (user && user->name == name && !user->is_from_token) return user;
    }
    return nullptr;
  }

  // The namespace that the client's commands are for.
  core::Namespace& namespace_of(ClientId client) {
    const auto found = entered.find(client);
    return found == entered.end() ? namespaces->at(kRootNamespace)
                                  : *namespaces->find_or_add(found->second);
  }

  std::uint64_t submit(ClientId client, Given given) {
    engine->submit({client, ++last_command_id, std::move(given.command), users[client],
                    namespace_of(client).index});
    if (given.is_single) singles.insert(last_command_id);
    return last_command_id;
  }

  // As another thread does while the durable lane waits for its store.
  void run_memory_lane() {
    for (int groups = 0; engine->next_memory_run() <= now; ++groups) {
      ASSERT_LT(groups, 1000) << "the memory lane never rests";
      note(engine->run_memory(now));
    }
  }

  void run_each_lane_once() {
    if (engine->next_memory_run() <= now) note(engine->run_memory(now));
    if (engine->next_durable_run() <= now) note(engine->run_durable(now));
  }

  void run_until_idle() {
    for (int groups = 0; std::min(engine->next_memory_run(), engine->next_durable_run()) <= now;
         ++groups) {
      ASSERT_LT(groups, 1000) << "the engine never rests";
      run_each_lane_once();
    }
  }

  // As "NAMESPACE:name", but for the root.
  std::string qualified(NamespaceIndex ns, const std::string& name) const {
    return ns == kRootNamespace ? name : namespaces->at(ns).name + ":" + name;
  }

  void note(const Engine::Output& output) {
    output_room -= std::min(output_room, output.bytes);
    for (const auto& [client, body] : output.events) {
      if (const auto* answer = std::get_if<Answer>(&body)) {
        answers.emplace(answer->command_id, *answer);
      }
      if (const auto* job = std::get_if<JobDelivery>(&body)) deliveries.emplace_back(client, *job);
      if (const auto* event = std::get_if<Blocked>(&body)) blocked[client] = event->reason;
      if (const auto* event = std::get_if<ConsumerEnded>(&body)) ended.push_back(event->tag);
      if (const auto* event = std::get_if<ReplayChunk>(&body)) {
        replayed.emplace_back(client, *event);
      }
      if (const auto* event = std::get_if<LiveMessage>(&body)) {
        live.push_back(qualified(event->ns, event->message.content.topic));
      }
      if (const auto* event = std::get_if<PatternChanged>(&body)) {
        patterns[qualified(event->ns.value_or(kRootNamespace), event->pattern)] +=
            event->added ? 1 : -1;
      }
    }
  }

  // "ok", or the error's code.
  std::string code_of(std::uint64_t command_id) {
    const Answer& answer = answers.at(command_id);
    const Refusal& refusal = singles.contains(command_id) ? answer.refusal_of(0) : answer.refusal;
    return std::string(refusal ? core::name(refusal->code) : "ok");
  }
  std::string outcome(std::uint64_t command_id) {
    run_until_idle();
    return code_of(command_id);
  }
  std::string run(ClientId client, Given given) {
    return outcome(submit(client, std::move(given)));
  }

  Counts counts(std::string_view name, ClientId client = 1) {
    EXPECT_EQ(run(client, ListQueues()), "ok");
    for (const QueueSummary& queue : answers.at(last_command_id).results->queues) {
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
  std::function<void()> during_commit;
  std::size_t job_store_calls = 0;  // To the store on disk.
  std::set<std::uint64_t> singles;
  std::size_t output_room = SIZE_MAX;
  std::size_t small_output_room = 0;
  Caps caps;
  std::shared_ptr<core::NamespaceTable> namespaces = std::make_shared<core::NamespaceTable>();
  std::map<core::ClientId, std::string> entered;  // Other clients are in the root namespace.
  std::optional<Engine> engine;
  std::uint64_t last_command_id = 0;
  std::map<std::uint64_t, Answer> answers;
  std::vector<std::pair<core::ClientId, JobDelivery>> deliveries;
  std::map<core::ClientId, std::shared_ptr<const core::User>> users;
  std::map<core::ClientId, std::string> blocked;
  std::map<std::string, int> patterns;  // As a shard knows them.
  std::vector<std::pair<core::ClientId, ReplayChunk>> replayed;
  std::vector<core::Tag> ended;
  std::vector<std::string> live;
  std::vector<std::string> warnings;
};

}  // namespace holler::engine
