#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/caps.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"
#include "broker/engine/buffered_store.h"
#include "broker/engine/exchanges/exchanges.h"

namespace holler::engine {

struct Consumer;

// In the catalog's topic map only to be matched: the intake decides what is stored.
struct Queue : core::Subscriber {
  void deliver(core::Delivery& /*delivery*/, core::Tag /*tag*/) override {}

  // One that is not plain has none set.
  const QueueTraits& traits() const {
    static const QueueTraits kNone;
    return plain ? plain->traits : kNone;
  }
  bool is_server_named() const { return plain && name.starts_with(kReservedPrefix); }

  QueueId id = 0;
  std::string name;  // As it is shown.
  std::unique_ptr<const Plain> plain;
  Policy policy;
  Lifetime lifetime = Lifetime::kDurable;
  core::ClientId owner = 0;  // Of a temporary queue.
  BufferedStore* vault = nullptr;
  Queue* dead_letters = nullptr;  // Null if it is plain, or that of another.
  std::vector<std::string> patterns;
  std::uint64_t last_visit = 0;  // These two are Routing's.
  std::uint64_t last_denial = 0;
  bool has_warned = false;
  bool is_ungranted = false;  // Its owner has it without a `queues` right to its name.

  // The dispatcher's.
  std::vector<Consumer*> consumers;
  std::size_t next_turn = 0;
  Time next_due = Time::max();
  Time next_expiry;
  Time head_expiry = Time::max();
  std::optional<Time> unused_since;
  std::size_t held_bytes = 0;   // Of payloads.
  std::size_t last_weight = 1;  // Of a handout, to guess how many fit a window.
  bool may_expire = true;       // By its traits, or by a message's own expiration.
  Time alarm = Time::max();
  std::size_t claim_limit = SIZE_MAX;  // Small after a claim that could not all be dealt.
  bool may_have_jobs = true;
  bool woken = false;
  bool waits_for_output = false;
  Amount stuck;  // Dead letters that cannot move yet, and their payloads. The store holds them.
  bool wants_idle_worker = false;
  bool has_large_head = false;  // Its next job was too large for the reserve of output room.
  bool has_put_back = false;    // Dead letters that could not be held may be among its jobs.
  bool is_abandoned = false;    // It is auto-deleted once its dead letters have left.
};

// A user's rights as they are now, or null if there is no such user.
using UserFinder = std::function<std::shared_ptr<const core::User>(std::string_view name)>;
// The same, but one with no rights in place of null.
std::shared_ptr<const core::User> current_user(const UserFinder& find_user, std::string_view name);

core::Error no_queue(std::string_view name);
core::Error locked(const Queue& queue);

// Which queues and history rules exist. It tells the shards of every pattern that comes or goes.
class Catalog {
 public:
  Catalog(BufferedStore& disk, BufferedStore& memory, Events& events, const Caps& caps,
          std::size_t memory_limit);

  const Caps& caps() const { return caps_; }

  // Forgets every Queue and reads the stores anew. What is on a failed disk stays as it was.
  void reload();
  void committed();
  // Opens the store on disk, if need be, and takes in what it has.
  core::Refusal open_disk();

  // Takes in what other brokers have changed. Before a queue goes, `on_end` is told of it, and of
  // whether it is one of this broker's own whose name a shared one has taken.
  void refresh(const std::function<void(Queue&, bool is_displaced)>& on_end);
  // Before this broker changes what is shared: if that fails, the store cannot be read again.
  void save_shared();
  // Any message may be one that the store wants: a shared one has never been reached, or the disk
  // failed in a commit that removed something, which may then be back after a restart.
  bool is_blind() const {
    return disk_.sharing() != nullptr ? !has_refreshed_ : disk_.failure() && disk_.has_removed();
  }
  Queue* find_shared(QueueId id);

  Exchanges& exchanges() { return exchanges_; }
  Queue* find(std::string_view name);
  std::vector<Queue*> all();
  std::vector<Queue*> temporaries_of(core::ClientId client);
  const std::map<QueueId, Queue*>& ungranted() const { return ungranted_; }
  // Valid until the next call.
  const std::vector<core::TopicMap::Target>& queues_for(std::string_view topic);
  std::size_t size() const { return queues_.size(); }

  core::Refusal declare(const Declare& order, core::ClientId client);
  // The name must be free, and the vault open.
  core::Refusal create(const Plain& plain, BufferedStore& vault, core::ClientId client);
  // Its dead letters go by this user's rights from now on.
  core::Refusal set_declarer(Queue& queue, const core::User& user);
  core::Refusal bind(Queue& queue, const std::string& pattern);
  core::Refusal unbind(Queue& queue, const std::string& pattern);
  // With its dead letters. Nothing may point to either any more.
  void drop(Queue& queue);

  core::Refusal keep(const Keep& order, Time now);
  core::Refusal forget(const std::string& pattern, Time now);
  bool is_kept(std::string_view topic);
  // Whether it is kept, and a shard can have missed that only because this broker was blind.
  bool was_blind_to(std::string_view topic) { return has_only_first_rules_ && is_kept(topic); }
  bool may_be_kept(std::string_view pattern) const;
  std::vector<KeepRule> rules() const;

 private:
  struct Snapshot {
    std::vector<QueueRecord> queues;
    std::vector<Definition> definitions;
    std::vector<KeepRule> rules;
  };

  Snapshot snapshot_of_disk() const;
  void announce_blindness(bool begins);
  void refresh_patterns(Queue& queue, const std::vector<std::string>& patterns);
  void refresh_rules(const std::vector<KeepRule>& rules);
  void load_disk();
  void add_all(const std::vector<QueueRecord>& records, const std::vector<Definition>& definitions,
               BufferedStore& vault);
  core::Refusal check_room_for_queue() const;
  core::Refusal check_room_for_ungranted(core::ClientId client) const;
  void set_owner(const BufferedStore& vault, QueueId queue, std::optional<core::ClientId> owner);
  Queue& create(const Declare& order, BufferedStore& vault, core::ClientId client);
  void add_pattern(Queue& queue, const std::string& pattern);
  void remove_pattern(Queue& queue, const std::string& pattern);
  void add_rule(const KeepRule& rule);
  void remove_rule(const std::string& pattern);

  BufferedStore& disk_;
  BufferedStore& memory_;
  Events& events_;
  const Caps caps_;
  std::map<std::string, Queue, std::less<>> queues_;
  std::size_t plain_count_ = 0;
  Exchanges exchanges_;
  core::TopicMap bindings_;
  std::size_t binding_count_ = 0;
  std::vector<core::TopicMap::Target> targets_;

  std::unordered_map<QueueId, Queue*> shared_;
  std::optional<Snapshot> saved_;
  bool has_refreshed_ = false;
  bool has_only_first_rules_ = false;  // No rule has been added since the first refresh.

  // Of temporary queues. An entry outlasts its queue until the drop is committed.
  std::map<QueueId, core::ClientId> owners_;
  std::vector<QueueId> disowned_;
  std::set<std::pair<core::ClientId, std::string>> owned_;
  std::map<QueueId, Queue*> ungranted_;  // All are in memory.

  std::map<std::string, KeepRule, std::less<>> rules_;
  core::TopicMap kept_;
  Queue keeper_;  // Stands for history in `kept_`.
  std::vector<core::TopicMap::Target> kept_targets_;
};

}  // namespace holler::engine
