#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/lane/lane.h"
#include "broker/engine/lane/rate_meter.h"

namespace holler::engine {

struct Consumer;

// All that a store keeps about how a queue behaves. Queues with equal settings share one object.
struct QueueSettings {
  QueueSpec spec;
  std::string declared_name;  // Empty if that is the name which is shown.
  // The user whose rights its dead letters go by. With none, they may go anywhere.
  std::optional<std::string> declarer;
  bool is_paused = false;
  SettingSet changed;  // Since it was declared.
  // Set if the declarer came from a token, and so cannot be looked up. See sending_rights().
  std::optional<core::Rights> declarer_rights;

  bool operator==(const QueueSettings&) const = default;
};

// What the engine has in memory for a queue. Its jobs are in the lane's store. It is a Subscriber
// only so that a TopicMap can match its patterns.
struct Queue : core::Subscriber {
  // For dispatch/turns.h.
  struct Turns {
    Time others_until = Time::max();  // Set while jobs are left for other brokers.
    Time counted_at;
    std::size_t other_consumers = 0;
    std::size_t added = 0;        // Since the last claim.
    std::size_t credit = 0;       // What is left over from dividing those.
    bool is_catching_up = false;  // It claims freely until it finds no more jobs.
  };

  // What the dispatcher has learned of the jobs, which spares it calls to the store. The defaults
  // say that nothing is known.
  struct Hints {
    Time next_due = Time::max();     // A delay ends.
    Time next_expiry;                // For a ttl that applies to all its jobs.
    Time head_expiry = Time::max();  // When the job at its head expires.
    Time last_served = Time::max();
    std::size_t last_delivery_bytes = 1;  // To guess how many deliveries fit a window.
    std::size_t claim_limit = SIZE_MAX;   // Small after a claim that could not all be delivered.
    Turns turns;
    bool may_have_jobs = true;
    bool may_expire_at_head = true;
    bool has_large_head = false;  // Its next job is too large for the output budget's reserve.
  };

  void deliver(core::Delivery& /*delivery*/, core::Tag /*tag*/) override {}

  const QueueSpec& spec() const { return settings->spec; }
  std::string_view declared_name() const {
    return settings->declared_name.empty() ? name : settings->declared_name;
  }
  NamespaceIndex ns() const { return parent->index; }
  // For the log, which is about all namespaces.
  std::string full_name() const;
  bool is_durable() const { return lane->is_durable; }
  bool is_remote() const { return home != 0; }
  bool is_paused() const { return settings->is_paused; }
  BufferedStore& store() const { return lane->store; }
  bool is_exclusive_to(ClientId client) const { return spec().exclusive && owner == client; }
  bool dead_letters_what_it_rejects() const {
    return spec().overflow.action == QueueSpec::Overflow::Action::kRejectAndDeadLetter &&
           spec().has_dead_letter_exchange();
  }
  // If it is full only because of these, it may soon have room. Older ones wait for a slow store.
  bool has_fresh_offers() const {
    return offered.count > 0 && lane->now < offered_since + std::chrono::seconds(1);
  }
  // The ttl that applies to all its jobs wherever they are, if it has one.
  std::optional<Duration> ttl_for_all() const {
    return spec().expiry.only_at_head ? std::nullopt : spec().expiry.ttl;
  }
  // When a job expires if it is at the head. Time::max() is never.
  Time expiry_of(const Job& job) const;
  // When the next of its delayed jobs is due, or Time::max().
  Time next_end_of_delay() const;

  Traffic traffic(Time now) const { return {published.read(now), delivered.read(now)}; }

  void wake() { lane->schedule.wake(*this); }
  // Jobs have been added to it, or are no longer held.
  void note_jobs();
  // These three are for a job that the store holds. put_back() costs it no attempt.
  void settle(Settlement settlement);
  void remove(JobId job) { settle({.job = job, .action = Settlement::Action::kRemove}); }
  void put_back(JobId job) { settle({.job = job, .action = Settlement::Action::kReturn}); }
  // The jobs that are neither held nor delayed, and the payloads of those that are not held.
  Amount waiting() const;

  QueueId id = 0;
  std::string name;  // As it is shown.
  std::shared_ptr<const QueueSettings> settings;
  core::Namespace* parent = nullptr;
  Lane* lane = nullptr;
  ClientId owner = 0;  // Of a temporary queue.
  Queue* dead_letter_queue = nullptr;
  std::vector<std::string> patterns;
  std::uint32_t settings_cost = 0;  // Its part of the memory for definitions.
  // Its owner has no `queues` right to its name, so it is evicted when memory is short.
  bool is_evictable = false;
  // The durable lane may still point to a queue that the memory lane has dropped.
  bool is_dropped = false;
  // For a queue in memory: the number of the durable store's call during which it was created. The
  // durable lane cannot point to it before that call has finished.
  std::uint64_t created_in_durable_call = 0;
  bool has_logged_denial = false;  // Of dead letters that its declarer may not send.

  // For a queue in memory in a cluster. If another broker has its jobs, that is its `home`, and it
  // is remote. The store here then has only jobs that are on their way there.
  BrokerId home = 0;
  QueueId id_at_home = 0;
  std::uint64_t stamp = 0;   // Of two queues with one name, the one with the higher stands.
  BrokerId former_home = 0;  // It is still sending the jobs, and new ones wait for that.
  Amount offered;            // Jobs that peers have been promised room for.
  Time offered_since;

  // For Routing: the number of the last message that reached it, and that was denied entry.
  std::uint64_t last_visit = 0;
  std::uint64_t last_denial = 0;

  // For Workers and Dispatcher.
  // The oldest is first. Unless it has a single active one, higher priorities come before lower.
  std::vector<Consumer*> consumers;
  std::size_t next_consumer = 0;  // Of those with the highest priority.
  std::size_t held_count = 0;
  std::size_t held_bytes = 0;  // Of payloads, those of dead letters included.
  bool wants_idle_worker = false;
  bool has_active_consumer = false;  // For a shared queue with a single one: it is on this broker.
  Activity activity;                 // Of this broker's own clients.
  std::optional<Time> last_polled;   // By a claim, the use of a receipt, or a Get.
  Hints hints;
  QueueSchedule::Membership schedule;

  // Jobs that this broker has put into it, and taken from it for a consumer on any broker.
  RateMeter published;
  RateMeter delivered;

  // For JobWriter: jobs that will join it when the durable lane has committed.
  Amount reserved;

  // For DeadLetters.
  Amount stuck;
  std::uint32_t dead_letters_pending = 0;        // Those that are on their way to an exchange.
  std::uint32_t dead_letters_in_other_lane = 0;  // Of those, the ones left to the durable lane.
  std::optional<std::uint32_t> dead_letters_before_drop;  // See DeadLetters::may_drop().
  // Stuck dead letters that were too many to hold may be among its jobs.
  bool has_unheld_dead_letters = false;

  // For dispatch/auto_delete.h.
  bool has_lost_last_consumer = false;
  std::optional<Time> unused_since;
};

Error no_queue(std::string_view name);
Error claim_has_ended();
Error locked(const Queue& queue);
Error in_exclusive_use(const Queue& queue);

}  // namespace holler::engine
