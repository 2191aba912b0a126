#include "broker/engine/engine.h"

#include <algorithm>
#include <map>
#include <utility>

#include "broker/engine/cluster/cluster.h"
#include "broker/engine/dispatch/auto_delete.h"
#include "broker/engine/lane/namespace_caps.h"
#include "broker/engine/schedule/committer.h"
#include "broker/engine/schedule/lane_runner.h"
#include "broker/engine/shared/shared_usage.h"

namespace holler::engine {

// Owns all the parts of the engine, and has them take the steps of each lane's groups in order.
struct Engine::Impl {
  // The parts that each lane has for itself. They only store what they are given, so they may be
  // given parts that are constructed later.
  struct LaneParts {
    LaneParts(Impl& all, Lane& lane)
        : writer(lane, all.memory, all.dispatcher),
          dead_letter_router({lane, all.durable_lane, all.catalog, all.dead_letters, all.admission,
                              writer, all.setup.read_fields, all.setup.find_user,
                              all.setup.are_backlogs_full, all.setup.warn}),
          publish_runner({lane, all.memory, all.durable_lane, all.catalog, all.admission,
                          all.eviction, all.settler, writer, dead_letter_router,
                          all.setup.read_fields, all.setup.cluster}),
          queue_commands({lane, all.durable_lane, all.catalog, all.declarations, all.workers,
                          all.dispatcher, all.dead_letters, dead_letter_router}),
          job_commands(lane, all.catalog, all.workers, all.settler),
          commands({lane,
                    all.durable_lane,
                    all.catalog,
                    all.sync,
                    all.declarations,
                    all.workers,
                    all.settler,
                    dead_letter_router,
                    publish_runner,
                    queue_commands,
                    job_commands,
                    all.listings,
                    all.replays,
                    all.backups,
                    all.feed,
                    all.shared_store,
                    all.shared_usage,
                    all.chooser,
                    all.blocked,
                    all.tasks,
                    all.cluster}),
          runner({lane, commands, all.chooser, all.tasks, all.blocked, all.workers, all.settler,
                  all.dispatcher, all.dead_letters, all.replays}) {}

    JobWriter writer;
    DeadLetterRouter dead_letter_router;
    PublishRunner publish_runner;
    QueueCommands queue_commands;
    JobCommands job_commands;
    CommandRunner commands;
    LaneRunner runner;
  };

  Impl(Setup given, Time now)
      : setup(std::move(given)),
        memory(/*durable=*/false, setup.open_memory, nullptr, output_room, *setup.namespaces, now),
        durable_lane(/*durable=*/true, setup.open_durable, setup.lock, output_room,
                     *setup.namespaces, now) {
    catalog.set_awaited(setup.awaited);
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  // A task that is destroyed gives up what it has under way in the cluster.
  ~Impl() { tasks.clear(); }

  void begin_group(Lane& lane);
  Output end_group(Lane& lane);
  void run_memory_group();
  void run_durable_group();
  void tidy_durable_store();

  const Setup setup;
  const OutputBudget::Room output_room{setup.output_room, setup.small_output_room};
  Lane memory;
  Lane durable_lane;

  Workers workers{setup.window, setup.caps, memory.now};
  DeadLetters dead_letters{setup.caps.held_jobs};
  Dispatcher dispatcher{workers, dead_letters};
  Settler settler{workers, dead_letters};

  Catalog catalog{memory,
                  durable_lane,
                  setup.caps,
                  setup.memory_limit,
                  *setup.namespaces,
                  [this](Queue& queue, const ConsumerEnded& why) {
                    workers.forget(queue, why);
                    dead_letters.forget(queue);
                    cancel_auto_delete(queue);
                  }};
  CatalogSync sync{catalog, durable_lane, setup.warn};
  Declarations declarations{catalog, sync, memory, durable_lane, setup.find_user};

  Admission admission{dispatcher, memory, durable_lane, setup.memory_limit};
  Eviction eviction{catalog, memory, setup.memory_limit, setup.warn};
  Replays replays{durable_lane, catalog, setup.window, setup.caps.replays};
  Backups backups{durable_lane, *setup.namespaces};
  PerLane<SizeReporter> size_reporters{{memory, *setup.namespaces},
                                       {durable_lane, *setup.namespaces}};
  Listings listings{catalog, memory, durable_lane};

  TaskQueues tasks{*setup.namespaces};
  Cluster cluster{{setup.cluster, memory, durable_lane, catalog, declarations, workers, settler,
                   dead_letters, admission, eviction, for_memory.writer, listings, tasks,
                   setup.warn}};
  BlockedClients blocked{memory, durable_lane, setup.memory_limit};
  LaneChooser chooser{{durable_lane, catalog, workers, settler, replays, backups}};
  LaneParts for_memory{*this, memory};
  LaneParts for_durable{*this, durable_lane};

  FeedReader feed{durable_lane};
  SharedStoreWatcher shared_store{{durable_lane, catalog, sync, workers, blocked, feed, setup.warn,
                                   std::bind_front(&Cluster::on_durable_catalog_read, &cluster)}};
  SharedUsage shared_usage{durable_lane, catalog, workers, shared_store};
  Committer committer{{durable_lane, tasks, blocked, catalog, sync, shared_store, replays, backups,
                       workers, settler, dead_letters, for_durable.dead_letter_router,
                       for_durable.writer, setup.warn}};

  const Lane* last_lane_with_budget = nullptr;
  bool is_in_durable_group = false;
  std::string logged_open_error;
  std::uint64_t damaged_messages = 0;
};

void Engine::Impl::begin_group(Lane& lane) {
  // Either lane may have freed room in memory.
  memory.store.forget_sizes();
  lane.store.forget_sizes();

  // While output is short, the lanes take turns. One that waits for its store has had its turn.
  const Lane& other = lane.is_durable ? memory : durable_lane;
  const bool is_turn_of_other =
      last_lane_with_budget == &lane && other.output.has_waiters() && !is_in_durable_group;
  if (lane.output.begin_group(/*only_reserve=*/is_turn_of_other)) last_lane_with_budget = &lane;
}

Engine::Output Engine::Impl::end_group(Lane& lane) {
  tasks.end_group(lane);
  catalog.free_dropped(is_in_durable_group);
  blocked.split_answers(lane.events);
  cluster.send_events(lane.events);
  return {std::exchange(lane.events, {}),
          lane.output.end_group() + std::exchange(lane.work, {}).live_bytes,
          lane.is_durable ? std::vector<PeerPacket>() : cluster.take_packets()};
}

void Engine::Impl::run_memory_group() {
  workers.set_transport_full(setup.is_transport_full());
  if (cluster.read_input()) blocked.check_soon(memory);
  for_memory.runner.resume();
  for_memory.runner.run_tasks();
  cluster.after_tasks();
  listings.answer_overdue_scrapes();
  for_memory.runner.serve_queues();
  cluster.after_dispatch();
  if (memory.now >= memory.next_tidy) {
    // Evictable queues may have taken the room that a blocked publisher waits for.
    for (const Shortage& shortage : blocked.largest_shortages(memory)) eviction.relieve(shortage);
    memory.tidy_store();
    size_reporters.memory.run();
  }
  memory.store.commit();
  cluster.committed();
  for_memory.dead_letter_router.committed();
  blocked.committed(memory);
}

void Engine::Impl::run_durable_group() {
  const bool is_backing_off = durable_lane.now < durable_lane.backoff_until;
  if (shared_store.poll()) shared_usage.on_new_session();
  backups.step();
  if (!is_backing_off) tasks.add_retries();
  for_durable.runner.resume();
  shared_store.prefetch_ids(tasks.of(durable_lane));
  for_durable.runner.run_tasks();
  listings.answer_scrapes();
  replays.send_waiting();
  if (!is_backing_off) {
    for_durable.runner.serve_queues();
    if (durable_lane.now >= durable_lane.next_tidy) tidy_durable_store();
  }
  feed.read();
  shared_usage.report();
  committer.commit();
}

void Engine::Impl::tidy_durable_store() {
  if (!durable_lane.store.is_open() && setup.has_durable_store_appeared()) {
    const Refusal refusal = sync.open();
    if (refusal && std::exchange(logged_open_error, refusal->text) != refusal->text) {
      setup.warn(refusal->text);
    }
  }
  durable_lane.tidy_store();
  size_reporters.durable.run();
  if (!durable_lane.store.is_usable()) return;
  damaged_messages = durable_lane.store.call(std::mem_fn(&store::Store::damaged_count));
}

Engine::Engine(Setup setup, Time now) : impl_(std::make_unique<Impl>(std::move(setup), now)) {
  if (!impl_->setup.durable_store_exists) return;
  const Refusal refusal = impl_->sync.open();
  BufferedStore& store = impl_->durable_lane.store;
  if (store.is_shared()) {
    store.shared().listen(impl_->setup.wake);
  } else if (refusal) {
    throw StoreError(StoreError::Kind::kUndone, refusal->text);
  }
}

Engine::~Engine() = default;

void Engine::submit(Submission submission) {
  // From here on, a receipt names a broker only if that is another.
  if (auto* claim = std::get_if<SettleClaim>(&submission.command);
      claim != nullptr && claim->receipt.broker == impl_->setup.cluster.own_id) {
    claim->receipt.broker = 0;
  }
  const auto* list = std::get_if<ListQueues>(&submission.command);
  if (list != nullptr && list->may_be_stale) {
    impl_->listings.add_scrape(std::move(submission));
  } else {
    impl_->tasks.add(std::move(submission));
  }
}

void Engine::receive(PeerEvent event) { impl_->cluster.receive(std::move(event)); }

void Engine::begin_handover() { impl_->cluster.begin_handover(); }

// A client's own UpdateRights may come later than what another shard submits under the new rights.
void Engine::reload_rights() {
  if (!impl_->setup.find_user) return;
  std::map<ClientId, UserPtr> users;
  impl_->blocked.for_each_task([&](const Task& task) {
    const Submission& from = task.submission;
    if (from.command_id != 0) users[from.client] = from.user;
  });
  for (const auto& [client, worker] : impl_->workers.all()) {
    if (worker.user) users[client] = *worker.user;
  }
  for (const auto& [client, user] : users) {
    if (is_remote_client(client)) continue;  // Its own broker sees to its rights.
    ClientRights rights = impl_->tasks.new_rights_of(client).value_or(ClientRights{user});
    if (rights.user && rights.user->is_from_token) continue;  // Its shard does.
    rights.user = current_user(impl_->setup.find_user, name_of(rights.user));
    impl_->tasks.add_reloaded_rights(client, std::move(rights));
  }
}

Engine::Output Engine::run_memory(Time now) {
  Lane& lane = impl_->memory;
  lane.now = std::max(lane.now, now);
  lane.store.set_ids_may_grow(impl_->setup.report_id_memory(lane.store.id_bytes()));
  impl_->begin_group(lane);
  impl_->run_memory_group();
  impl_->setup.report_id_memory(lane.store.id_bytes());
  return impl_->end_group(lane);
}

Engine::Output Engine::run_durable(Time now) {
  impl_->durable_lane.now = now;
  impl_->memory.now = std::max(impl_->memory.now, now);  // It may act on queues in memory too.
  impl_->begin_group(impl_->durable_lane);
  impl_->is_in_durable_group = true;
  try {
    impl_->run_durable_group();
  } catch (const StoreError& error) {
    impl_->committer.roll_back(error);
  }
  impl_->is_in_durable_group = false;
  impl_->listings.remove_answered_scrapes();
  // The memory lane resumes no client that is in the durable lane, and some have now left it.
  impl_->blocked.check_soon(impl_->memory);
  return impl_->end_group(impl_->durable_lane);
}

Time Engine::next_memory_run() const {
  if (impl_->workers.has_new_capacity()) return impl_->memory.now;
  constexpr Duration kWaitForTransport{5};
  return std::min(
      {impl_->for_memory.runner.next_run(), impl_->listings.next_run(), impl_->cluster.next_run(),
       impl_->workers.is_transport_full() ? impl_->memory.now + kWaitForTransport : Time::max()});
}

Time Engine::next_durable_run() const {
  const Lane& lane = impl_->durable_lane;
  if (impl_->backups.is_busy() || impl_->listings.has_new_scrapes() || lane.store.changes().any() ||
      !lane.queues_to_report.empty()) {
    return lane.now;
  }
  const Time for_retries =
      impl_->tasks.retries().empty() ? Time::max() : std::max(lane.now, lane.backoff_until);
  return std::min({impl_->for_durable.runner.next_run(), impl_->feed.next_run(), for_retries});
}

bool Engine::has_commands() const {
  return !impl_->tasks.of(impl_->memory).empty() || !impl_->tasks.of(impl_->durable_lane).empty() ||
         impl_->blocked.has_unfinished_work() ||
         impl_->dead_letters.has_pending(impl_->durable_lane);
}

void Engine::shift_clock(Duration step) {
  impl_->memory.shift_clock(step);
  impl_->durable_lane.shift_clock(step);
  impl_->dead_letters.shift_timers(step);
  impl_->shared_store.shift_timers(step);

  impl_->blocked.shift_timers(step);
  impl_->workers.shift_timers(step);
  impl_->listings.restart_timers();
  impl_->cluster.shift_clock(step);
  for (Queue* queue : impl_->catalog.all()) {
    if (queue->unused_since) *queue->unused_since += step;
    // Its other times are stored ones, and are read again.
    queue->hints.next_expiry = queue->lane->now;
    queue->note_jobs();
  }
}

Engine::Status Engine::status() const {
  return {impl_->committer.is_healthy(),  impl_->catalog.size(),
          impl_->workers.held_count(),    impl_->damaged_messages,
          impl_->committer.commits(),     impl_->catalog.state() != Catalog::State::kNotYetRead,
          impl_->cluster.knows_cluster(), impl_->cluster.has_handed_over()};
}

}  // namespace holler::engine
