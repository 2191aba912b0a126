#include "broker/engine/engine.h"

#include <algorithm>
#include <map>
#include <utility>

#include "broker/engine/schedule/durable_lane_runner.h"

namespace holler::engine {

// All the parts of the engine, each after those that it is given.
struct Engine::Parts {
  // The parts that each lane has for itself.
  struct ForLane {
    ForLane(Parts& all, Lane& lane)
        : writer(lane, all.memory, all.dispatcher),
          dead_letter_router({lane, all.durable_lane, all.catalog, all.dead_letters, all.admission,
                              writer, all.setup.read_fields, all.setup.find_user,
                              all.setup.are_backlogs_full, all.setup.warn}),
          publish_runner({lane, all.memory, all.durable_lane, all.catalog, all.admission,
                          all.eviction, all.settler, writer, dead_letter_router,
                          all.setup.read_fields, all.setup.find_user}),
          queue_commands({lane, all.durable_lane, all.catalog, all.declarations, all.workers,
                          all.dispatcher, all.dead_letters, dead_letter_router, all.auto_delete}) {}

    JobWriter writer;
    DeadLetterRouter dead_letter_router;
    PublishRunner publish_runner;
    QueueCommands queue_commands;
  };

  Parts(Setup given, Time now)
      : setup(std::move(given)),
        memory({setup.open_memory, /*is_durable=*/false, nullptr, setup.output_room,
                setup.small_output_room},
               now),
        durable_lane({setup.open_disk, /*is_durable=*/true, setup.lock, setup.output_room,
                      setup.small_output_room},
                     now) {}

  CommandRunner::Parts command_parts(Lane& lane, ForLane& own) {
    return {lane,
            memory,
            durable_lane,
            catalog,
            sync,
            declarations,
            workers,
            settler,
            auto_delete,
            own.dead_letter_router,
            own.publish_runner,
            own.queue_commands,
            listings,
            replays,
            backups,
            feed,
            shared_store,
            chooser,
            blocked,
            durable_tasks,
            pending_rights,
            resubmissions};
  }

  void forget(Queue& queue, const ConsumerEnded& why) {
    workers.forget(queue, why);
    dead_letters.forget(queue, durable_lane);
    auto_delete.cancel(queue);
  }

  Output run_group(Lane& lane, auto& runner) {
    // While output is short, the lanes take turns. One that waits for its store has had its turn.
    const Lane& other = lane.is_durable ? memory : durable_lane;
    const bool yields =
        last_with_budget == &lane && other.output.has_waiters() && !durable_runner.is_running();
    if (lane.output.begin_group(yields)) last_with_budget = &lane;
    runner.run();
    catalog.free_dropped(durable_runner.is_running());
    return {std::exchange(lane.events, {}),
            lane.output.end_group() + std::exchange(lane.work, {}).live_bytes};
  }

  const Setup setup;
  Lane memory;
  Lane durable_lane;
  const Lane* last_with_budget = nullptr;

  Catalog catalog{durable_lane, setup.caps, setup.memory_limit,
                  [this](Queue& queue, const ConsumerEnded& why) { forget(queue, why); }};
  CatalogSync sync{catalog, durable_lane, setup.warn};
  Declarations declarations{catalog, sync, memory, durable_lane, setup.find_user};

  AutoDelete auto_delete;
  Workers workers{auto_delete, setup.window, setup.caps, memory.now};
  DeadLetters dead_letters{setup.caps.held_jobs};
  QueueTrimmer trimmer{workers, dead_letters};
  Dispatcher dispatcher{workers, trimmer, dead_letters, auto_delete};
  Settler settler{workers, dead_letters};

  Admission admission{dispatcher, memory, durable_lane, setup.memory_limit};
  Eviction eviction{catalog, memory, setup.memory_limit, setup.warn};
  ForLane for_memory{*this, memory};
  ForLane for_durable{*this, durable_lane};

  Replays replays{durable_lane, catalog.rules(), setup.window, setup.caps.replays};
  Backups backups{durable_lane};
  Listings listings{catalog, memory, durable_lane};

  BlockedClients blocked{memory, durable_lane, setup.memory_limit};
  DurableTasks durable_tasks;
  PendingRights pending_rights;
  Resubmissions resubmissions;
  LaneChooser chooser{{durable_lane, catalog, workers, settler, replays, backups}};
  FeedReader feed{durable_lane, memory, for_durable.publish_runner};
  SharedStoreWatcher shared_store{
      {durable_lane, catalog, sync, workers, blocked, feed, setup.warn}};

  CommandRunner memory_commands{command_parts(memory, for_memory)};
  CommandRunner durable_commands{command_parts(durable_lane, for_durable)};
  MemoryLaneRunner memory_runner{
      {memory, memory_commands, chooser, blocked, durable_tasks, pending_rights, listings, workers,
       settler, dispatcher, dead_letters, for_memory.dead_letter_router, auto_delete, eviction}};
  DurableLaneRunner durable_runner{{durable_lane,
                                    memory,
                                    memory_runner,
                                    durable_commands,
                                    chooser,
                                    blocked,
                                    durable_tasks,
                                    pending_rights,
                                    resubmissions,
                                    catalog,
                                    sync,
                                    shared_store,
                                    feed,
                                    replays,
                                    backups,
                                    listings,
                                    workers,
                                    settler,
                                    dispatcher,
                                    dead_letters,
                                    for_durable.dead_letter_router,
                                    auto_delete,
                                    for_durable.writer,
                                    for_durable.publish_runner,
                                    setup.has_disk_appeared,
                                    setup.warn}};
};

Engine::Engine(Setup setup, Time now) : parts_(std::make_unique<Parts>(std::move(setup), now)) {
  if (!parts_->setup.disk_exists) return;
  const Refusal refusal = parts_->sync.open();
  BufferedStore& store = parts_->durable_lane.store;
  if (store.is_shared()) {
    store.shared().listen(parts_->setup.wake);
  } else if (refusal) {
    throw StoreError(StoreError::Kind::kUndone, refusal->text);
  }
}

Engine::~Engine() = default;

void Engine::submit(Submission submission) { parts_->memory_runner.submit(std::move(submission)); }

// A client's own UpdateRights may come later than what another shard submits under the new rights.
void Engine::reload_rights() {
  if (!parts_->setup.find_user) return;
  std::map<ClientId, std::string> names;
  const auto note_user = [&](const Task& task) {
    if (task.submission.command_id != 0)
      names[task.submission.client] = name_of(task.submission.user);
  };
  parts_->blocked.for_each_task(note_user);
  for (const auto& [client, worker] : parts_->workers.all()) {
    if (worker.user) names[client] = *worker.user;
  }
  for (const auto& [client, name] : names) {
    parts_->memory_runner.submit(
        {client, 0, UpdateRights{current_user(parts_->setup.find_user, name)}},
        /*is_urgent=*/true);
  }
}

Engine::Output Engine::run_memory(Time now) {
  parts_->memory.now = std::max(parts_->memory.now, now);
  BufferedStore& store = parts_->memory.store;
  store.set_ids_may_grow(parts_->setup.report_id_memory(store.id_bytes()));
  Output output = parts_->run_group(parts_->memory, parts_->memory_runner);
  parts_->setup.report_id_memory(store.id_bytes());
  return output;
}

Engine::Output Engine::run_durable(Time now) {
  parts_->durable_lane.now = now;
  parts_->memory.now = std::max(parts_->memory.now, now);  // It may act on queues in memory too.
  return parts_->run_group(parts_->durable_lane, parts_->durable_runner);
}

Time Engine::next_memory_run() const { return parts_->memory_runner.next_run(); }

Time Engine::next_durable_run() const { return parts_->durable_runner.next_run(); }

bool Engine::has_commands() const {
  return parts_->memory_runner.has_tasks() || !parts_->durable_tasks.empty() ||
         parts_->blocked.has_unfinished_work() ||
         parts_->dead_letters.has_pending(parts_->durable_lane);
}

void Engine::shift_clock(Duration step) {
  Parts& parts = *parts_;
  for (Lane* lane : {&parts.memory, &parts.durable_lane}) {
    lane->now += step;
    parts.dead_letters.shift_timers(*lane, step);
  }
  parts.memory_runner.shift_timers(step);
  parts.durable_runner.shift_timers(step);
  parts.shared_store.shift_timers(step);
  parts.blocked.shift_timers(step);
  parts.listings.restart_timers();
  parts.workers.shift_timers(step, parts.memory, parts.durable_lane);
  for (Queue* queue : parts.catalog.all()) {
    if (queue->unused_since) *queue->unused_since += step;
    // Its other times are stored ones, and are read again.
    queue->hints.next_expiry = queue->lane->now;
    queue->note_jobs();
  }
}

Engine::Status Engine::status() const {
  const DurableLaneRunner& durable = parts_->durable_runner;
  return {durable.is_healthy(), parts_->catalog.size(), parts_->workers.held_count(),
          durable.damaged_messages(), durable.commits()};
}

}  // namespace holler::engine
