#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "broker/engine/api/awaited.h"
#include "broker/engine/api/events.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/api/peers.h"
#include "broker/engine/lane/buffered_store.h"

namespace holler::engine {

// Queues, exchanges and history. It has no thread and no clock of its own: commands and the time go
// in, and events come out once the group of commands that caused them is committed.
//
// It has two lanes, one for each store (see lane/lane.h). One thread at a time may use it, but
// run_durable() releases Setup::lock whenever it waits for its store. Another thread may then call
// anything except run_durable() and shift_clock().
class Engine {
 public:
  struct Setup {
    BufferedStore::Opener open_durable;
    BufferedStore::Opener open_memory;
    bool durable_store_exists = false;  // If not, it is opened when something first needs it.
    // Asked once a second until the disk is open, as a store may be moved into its place.
    std::function<bool()> has_durable_store_appeared = [] { return false; };
    std::size_t window = core::kMiB;  // Jobs, or history, that may wait for one client's socket.
    std::size_t memory_limit = SIZE_MAX;  // That of the store in memory.
    Caps caps;
    Warn warn;
    // Without it, headers exchanges see the message's own headers.
    FieldsReader read_fields = nullptr;
    // A user's current rights, or null if there is no such user. Without it, there are no users.
    std::function<UserPtr(std::string_view name)> find_user;
    // The bytes that may still be added to all clients' backlogs. Without it, there is no limit.
    std::function<std::size_t()> output_room;
    // The same with a reserve for what is known to be small. Without it, there is no reserve.
    std::function<std::size_t()> small_output_room;
    // Whether subscribers are so far behind that publishers are paused.
    std::function<bool()> are_backlogs_full = [] { return false; };
    // Is told the memory that publish ids take, and returns whether they may take more.
    std::function<bool(std::size_t bytes)> report_id_memory = [](std::size_t) { return true; };
    // Called on any thread when other brokers have given run_durable() something to do.
    std::function<void()> wake;
    EngineLock* lock = nullptr;
    ClusterSettings cluster;
    // Whether so much waits to go to other brokers that their clients should get no more jobs.
    std::function<bool()> is_transport_full = [] { return false; };
    const AwaitedDeclarations* awaited = nullptr;
    std::shared_ptr<core::NamespaceTable> namespaces = std::make_shared<core::NamespaceTable>();
  };

  struct Status {
    bool healthy = true;  // The disk works and has room.
    std::uint64_t queues = 0;
    std::uint64_t jobs_held = 0;
    std::uint64_t damaged_messages = 0;
    std::uint64_t commits = 0;  // Those that wrote to the disk.
    bool has_read_catalog = true;
    bool knows_cluster = true;  // It has found the other brokers, and has their declarations.
    bool has_handed_over = false;
  };

  struct Output {
    Events events;
    std::size_t bytes = 0;            // What they took of Setup::output_room.
    std::vector<PeerPacket> packets;  // To be sent once the shards have the events.
  };

  // Throws StoreError if the store on disk exists and cannot be opened.
  Engine(Setup setup, Time now);
  ~Engine();

  void submit(Submission submission);
  void receive(PeerEvent event);
  // Gives the queues in memory to other brokers. All clients must have left.
  void begin_handover();
  // The users have been reloaded. Their rights apply at once to all that clients have under way.
  // Clients whose users are from tokens are left alone.
  void reload_rights();

  // Each runs one group. The time must not go back, but for what shift_clock() has been told. Every
  // command passes through the memory lane, which hands on those that need the disk.
  Output run_memory(Time now);
  Output run_durable(Time now);
  // When each next has something to do, even if nothing is submitted.
  Time next_memory_run() const;
  Time next_durable_run() const;
  // Whether commands are left that can finish without anybody's help.
  bool has_commands() const;

  // The clock has been set, or the machine has slept. Stored times keep their place on the clock,
  // and running timers keep the time that they have left.
  void shift_clock(Duration step);

  Status status() const;

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace holler::engine
