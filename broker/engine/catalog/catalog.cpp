#include "broker/engine/catalog/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/bounds.h"
#include "broker/engine/api/names.h"
#include "client/common/invisible.h"

namespace holler::engine {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

// Ungranted queues get a quarter of each cap together.
constexpr std::size_t kUngrantedShare = 4;
constexpr std::size_t kMostUngrantedPerClient = 32;

bool is_ungranted(const Plain& plain) {
  return plain.traits.exclusive && plain.declarer &&
         !plain.declarer->rights.may_use_queue(plain.name);
}

Error beyond_ungranted(std::string_view who, std::size_t most, std::string_view what) {
  return {ErrorCode::kLimit,
          fmt::format("without a right to queues, {} may have {} {}", who, most, what)};
}

std::string describe(std::uint64_t number) { return number == 0 ? "none" : std::to_string(number); }
std::string describe(Duration time) { return core::format_duration(time); }

Refusal find_conflict(const Queue& queue, const Declare& order, core::ClientId client) {
  if (queue.traits().exclusive && queue.owner != client) return locked(queue);
  std::string actual;
  const auto compare = [&](std::string_view name, const auto& stated, auto value) {
    if (stated && *stated != value) actual = fmt::format("{}={}", name, describe(value));
  };
  compare("attempts", order.attempts, std::uint64_t{queue.policy.attempts});
  compare("max", order.max, queue.policy.max);
  compare("backoff", order.backoff, queue.policy.backoff);
  compare("deadline", order.deadline, queue.policy.deadline);
  compare("ttl", order.ttl, queue.policy.ttl);
  if (order.memory && queue.lifetime == Lifetime::kDurable) actual = "its jobs on disk";
  if (order.temporary && queue.owner != client)
    actual = "a life that is not tied to this connection";
  if (actual.empty()) return std::nullopt;
  return Error{ErrorCode::kConflict,
               fmt::format("the queue {} exists with {}; leave that setting out, or drop the queue",
                           queue.name, actual)};
}

QueueRecord record_of(const Queue& queue) {
  return {queue.id, queue.name, queue.policy, queue.dead_letters ? queue.dead_letters->id : 0,
          queue.patterns};
}

}  // namespace

std::shared_ptr<const core::User> current_user(const UserFinder& find_user, std::string_view name) {
  if (auto user = find_user(name)) return user;
  // Once a broker has no users, everyone may do everything.
  if (auto anyone = find_user(""); anyone && anyone->rights.unlimited) return anyone;
  return std::make_shared<core::User>(core::User{std::string(name)});
}

Error no_queue(std::string_view name) {
  std::string text = fmt::format("there is no queue {}", core::quote(name));
  if (const auto invisible = unicode::find_invisible(name)) {
    text += "; that name has " + invisible->description();
  }
  return {ErrorCode::kNoQueue, std::move(text)};
}

Error locked(const Queue& queue) {
  return {ErrorCode::kLocked,
          fmt::format("the queue {} is exclusive to another connection", core::quote(queue.name))};
}

Catalog::Catalog(BufferedStore& disk, BufferedStore& memory, Events& events, const Caps& caps,
                 std::size_t memory_limit)
    : disk_(disk),
      memory_(memory),
      events_(events),
      caps_(caps),
      exchanges_(disk, events, caps.bindings,
                 std::min(kMostDefinitionBytes, memory_limit / 3 * 2)) {}

Catalog::Snapshot Catalog::snapshot_of_disk() const {
  Snapshot snapshot{.definitions = exchanges_.definitions_in(disk_), .rules = rules()};
  for (const auto& [name, queue] : queues_) {
    if (queue.vault != &disk_) continue;
    snapshot.queues.push_back(record_of(queue));
    if (queue.plain) snapshot.definitions.push_back(definition_of(*queue.plain));
  }
  return snapshot;
}

void Catalog::reload() {
  // Publishes to a failed disk must go on being refused, not pass as having no queue.
  Snapshot stranded;
  if (disk_.failure()) stranded = saved_ ? std::move(*saved_) : snapshot_of_disk();
  saved_.reset();

  events_.push_back({0, PatternsCleared()});
  for (auto& [name, queue] : queues_) bindings_.remove_all(queue, [](std::string_view) {});
  kept_.remove_all(keeper_, [](std::string_view) {});
  exchanges_.clear();
  queues_.clear();
  shared_.clear();
  rules_.clear();
  disowned_.clear();
  owned_.clear();
  ungranted_.clear();
  binding_count_ = plain_count_ = 0;

  if (is_blind()) announce_blindness(true);
  add_all(stranded.queues, stranded.definitions, disk_);
  for (const KeepRule& rule : stranded.rules) add_rule(rule);
  if (disk_.is_usable()) load_disk();
  if (memory_.is_usable()) add_all(memory_.jobs().queues(), memory_.jobs().definitions(), memory_);
}

void Catalog::committed() {
  saved_.reset();
  for (const QueueId id : std::exchange(disowned_, {})) owners_.erase(id);
}

Refusal Catalog::open_disk() {
  const bool was_open = disk_.is_open();
  if (auto refusal = disk_.open()) return refusal;
  if (!was_open) load_disk();
  return std::nullopt;
}

void Catalog::load_disk() {
  add_all(disk_.jobs().queues(), disk_.jobs().definitions(), disk_);
  for (const KeepRule& rule : disk_.history().rules()) add_rule(rule);
}

void Catalog::add_all(const std::vector<QueueRecord>& records,
                      const std::vector<Definition>& definitions, BufferedStore& vault) {
  std::map<QueueId, Queue*> by_id = {{0, nullptr}};
  for (const QueueRecord& record : records) {
    const auto [entry, added] = queues_.try_emplace(record.name);
    if (!added) continue;
    Queue& queue = *(by_id[record.id] = &entry->second);
    queue.id = record.id;
    queue.name = record.name;
    queue.policy = record.policy;
    queue.vault = &vault;
    if (vault.sharing() != nullptr) shared_[record.id] = &queue;
    if (&vault == &memory_) queue.lifetime = Lifetime::kMemory;
    if (&vault == &memory_ && owners_.contains(record.id)) {
      queue.lifetime = Lifetime::kTemporary;
      queue.owner = owners_.at(record.id);
      owned_.emplace(queue.owner, queue.name);
    }
    for (const std::string& pattern : record.patterns) add_pattern(queue, pattern);
  }
  for (const QueueRecord& record : records) {
    if (Queue* queue = by_id[record.id]) queue->dead_letters = by_id[record.dead_letters];
  }
  for (const Definition& definition : definitions) {
    std::optional<Plain> plain = read_plain(definition);
    Queue* queue = plain ? find(plain->name) : nullptr;
    if (queue == nullptr || queue->vault != &vault || queue->plain) continue;
    queue->plain = std::make_unique<Plain>(std::move(*plain));
    queue->is_ungranted = is_ungranted(*queue->plain);
    if (queue->is_ungranted) ungranted_[queue->id] = queue;
    exchanges_.count_in(definition);
    ++plain_count_;
  }
  exchanges_.load(definitions, vault, [this](std::string_view name) { return find(name); });
}

Queue* Catalog::find(std::string_view name) {
  auto found = queues_.find(name);
  if (found == queues_.end()) found = queues_.find(shown_name(name));
  if (found == queues_.end()) found = queues_.find(former_shown_name(name));
  return found == queues_.end() ? nullptr : &found->second;
}

std::vector<Queue*> Catalog::all() {
  std::vector<Queue*> found;
  found.reserve(queues_.size());
  for (auto& [name, queue] : queues_) found.push_back(&queue);
  return found;
}

std::vector<Queue*> Catalog::temporaries_of(core::ClientId client) {
  std::vector<Queue*> found;
  for (auto entry = owned_.lower_bound({client, ""});
       entry != owned_.end() && entry->first == client; ++entry) {
    Queue* queue = find(entry->second);
    if (queue->plain || queue->dead_letters != nullptr) found.push_back(queue);
  }
  return found;
}

const std::vector<core::TopicMap::Target>& Catalog::queues_for(std::string_view topic) {
  bindings_.match(topic, targets_);
  return targets_;
}

Refusal Catalog::declare(const Declare& order, core::ClientId client) {
  const bool in_memory = order.memory || order.temporary;
  if (find(order.name) == nullptr) {
    if (auto refusal = in_memory ? memory_.open() : open_disk()) return refusal;
  }
  if (Queue* queue = find(order.name)) {
    const Refusal conflict = find_conflict(*queue, order, client);
    return conflict ? conflict : bind(*queue, order.pattern);
  }
  if (const Queue* other = find(order.name + std::string(kDeadSuffix))) {
    return Error{ErrorCode::kConflict,
                 fmt::format("the queue {} has the name that its dead letters need", other->name)};
  }
  if (auto refusal = check_room_for_queue()) return refusal;
  if (binding_count_ >= caps_.bindings) return too_many("patterns in its queues", caps_.bindings);
  return bind(create(order, in_memory ? memory_ : disk_, client), order.pattern);
}

Refusal Catalog::check_room_for_queue() const {
  // Each of the others comes with one for dead letters.
  if (queues_.size() + plain_count_ < 2 * caps_.queues) return std::nullopt;
  return too_many("queues", caps_.queues);
}

Refusal Catalog::check_room_for_ungranted(core::ClientId client) const {
  if (const std::size_t most = caps_.queues / kUngrantedShare; ungranted_.size() >= most) {
    return beyond_ungranted("all users together", most, "queues");
  }
  std::size_t owned = 0;
  for (const auto& [id, queue] : ungranted_) owned += queue->owner == client ? 1 : 0;
  if (owned < kMostUngrantedPerClient) return std::nullopt;
  return beyond_ungranted("a connection", kMostUngrantedPerClient, "queues");
}

Refusal Catalog::bind(Queue& queue, const std::string& pattern) {
  // First, since the pattern may be left from a commit that failed.
  if (queue.vault->failure()) return queue.vault->failure();
  if (bindings_.contains(queue, pattern)) return std::nullopt;
  if (binding_count_ >= caps_.bindings) return too_many("patterns in its queues", caps_.bindings);
  if (queue.is_ungranted) {
    std::size_t patterns = 0;
    for (const auto& [id, each] : ungranted_) patterns += each->patterns.size();
    if (const std::size_t most = caps_.bindings / kUngrantedShare; patterns >= most) {
      return beyond_ungranted("all users together", most, "patterns");
    }
  }
  queue.vault->jobs().bind(queue.id, pattern);
  add_pattern(queue, pattern);
  return std::nullopt;
}

Refusal Catalog::create(const Plain& plain, BufferedStore& vault, core::ClientId client) {
  const Definition definition = definition_of(plain);
  if (auto refusal = check_room_for_queue()) return refusal;
  if (auto refusal = exchanges_.check_room(definition)) return refusal;
  const bool ungranted = is_ungranted(plain);
  if (auto refusal = ungranted ? check_room_for_ungranted(client) : Refusal()) return refusal;
  const QueueTraits& traits = plain.traits;
  QueueRecord record{.name = shown_name(plain.name),
                     .policy = {.attempts = static_cast<std::uint32_t>(
                                    traits.delivery_limit ? *traits.delivery_limit + 1 : 0),
                                .backoff = Duration(0),
                                .deadline = Duration(0),
                                .weighed = traits.max_bytes.has_value() || ungranted}};
  record.id = vault.jobs().create_queue(record.name, record.policy, 0);
  vault.define(definition);
  set_owner(vault, record.id, traits.exclusive ? std::optional(client) : std::nullopt);
  add_all({record}, {definition}, vault);
  return std::nullopt;
}

Refusal Catalog::set_declarer(Queue& queue, const core::User& user) {
  auto plain = std::make_unique<Plain>(Plain{queue.plain->name, queue.plain->traits, user});
  const Definition definition = definition_of(*plain);
  if (auto refusal = exchanges_.check_room(definition)) return refusal;
  exchanges_.count_out(definition_of(*queue.plain));
  exchanges_.count_in(definition);
  queue.vault->define(definition);
  queue.plain = std::move(plain);
  queue.has_warned = false;
  return std::nullopt;
}

void Catalog::set_owner(const BufferedStore& vault, QueueId queue,
                        std::optional<core::ClientId> owner) {
  // An id that was rolled back comes again.
  if (&vault == &memory_) owners_.erase(queue);
  if (owner) owners_[queue] = *owner;
}

Queue& Catalog::create(const Declare& order, BufferedStore& vault, core::ClientId client) {
  Policy policy;
  policy.backoff = order.backoff.value_or(policy.backoff);
  policy.deadline = order.deadline.value_or(policy.deadline);

  QueueRecord dead{.name = order.name + std::string(kDeadSuffix), .policy = policy};
  dead.policy.attempts = 0;
  dead.id = vault.jobs().create_queue(dead.name, dead.policy, 0);

  policy.attempts = static_cast<std::uint32_t>(order.attempts.value_or(policy.attempts));
  policy.max = order.max.value_or(policy.max);
  policy.ttl = order.ttl.value_or(policy.ttl);
  const QueueRecord live{vault.jobs().create_queue(order.name, policy, dead.id), order.name, policy,
                         dead.id};
  for (const QueueId id : {live.id, dead.id}) {
    set_owner(vault, id, order.temporary ? std::optional(client) : std::nullopt);
  }
  add_all({live, dead}, {}, vault);
  return *find(order.name);
}

Refusal Catalog::unbind(Queue& queue, const std::string& pattern) {
  if (!bindings_.contains(queue, pattern)) {
    if (auto malformed = core::check_pattern(pattern)) return malformed;
    return Error{ErrorCode::kNotSubscribed,
                 fmt::format("the queue {} has no pattern {}", queue.name, pattern)};
  }
  queue.vault->jobs().unbind(queue.id, pattern);
  queue.vault->note_removal();
  remove_pattern(queue, pattern);
  std::erase(queue.patterns, pattern);
  return std::nullopt;
}

void Catalog::drop(Queue& queue) {
  Queue* dead_letters = queue.dead_letters;
  queue.vault->drop_queue(queue.id);
  if (queue.vault == &disk_) shared_.erase(queue.id);
  for (const std::string& pattern : queue.patterns) remove_pattern(queue, pattern);
  exchanges_.unbind_all(queue);
  if (queue.plain) {
    const Definition definition = definition_of(*queue.plain);
    queue.vault->define({definition.key});
    exchanges_.count_out(definition);
    --plain_count_;
  }
  if (queue.lifetime == Lifetime::kTemporary) disowned_.push_back(queue.id);
  if (queue.is_ungranted) ungranted_.erase(queue.id);
  owned_.erase({queue.owner, queue.name});
  queues_.erase(queues_.find(queue.name));
  if (dead_letters != nullptr) drop(*dead_letters);
}

void Catalog::add_pattern(Queue& queue, const std::string& pattern) {
  queue.patterns.push_back(pattern);
  bindings_.add(queue, pattern);
  ++binding_count_;
  events_.push_back(
      {0, PatternChanged{
              .pattern = pattern, .added = true, .durable = queue.lifetime == Lifetime::kDurable}});
}

void Catalog::remove_pattern(Queue& queue, const std::string& pattern) {
  bindings_.remove(queue, pattern);
  --binding_count_;
  events_.push_back(
      {0, PatternChanged{.pattern = pattern, .durable = queue.lifetime == Lifetime::kDurable}});
}

Refusal Catalog::keep(const Keep& order, Time now) {
  if (auto refusal = open_disk()) return refusal;
  const auto found = rules_.find(order.pattern);
  if (found == rules_.end() && rules_.size() >= caps_.rules) {
    return too_many("patterns with history", caps_.rules);
  }
  // A bare repeat must not fall back to the defaults, which could trim what is kept.
  KeepRule rule = found == rules_.end() ? KeepRule{order.pattern} : found->second;
  rule.count = order.count.value_or(rule.count);
  rule.age = order.age.value_or(rule.age);
  if (found != rules_.end() && rule == found->second) return std::nullopt;
  disk_.history().keep(rule, now);
  if (found == rules_.end()) has_only_first_rules_ = false;
  add_rule(rule);
  return std::nullopt;
}

void Catalog::add_rule(const KeepRule& rule) {
  if (!rules_.insert_or_assign(rule.pattern, rule).second) return;
  kept_.add(keeper_, rule.pattern);
  events_.push_back({0, PatternChanged{.pattern = rule.pattern, .kept = true, .added = true}});
}

Refusal Catalog::forget(const std::string& pattern, Time now) {
  if (!rules_.contains(pattern)) {
    if (auto malformed = core::check_pattern(pattern)) return malformed;
    return Error{ErrorCode::kNotKept,
                 fmt::format("no history is kept under the pattern {}", pattern)};
  }
  if (disk_.failure()) return disk_.failure();
  disk_.history().forget(pattern, now);
  disk_.note_removal();
  remove_rule(pattern);
  return std::nullopt;
}

void Catalog::remove_rule(const std::string& pattern) {
  rules_.erase(pattern);
  kept_.remove(keeper_, pattern);
  events_.push_back({0, PatternChanged{.pattern = pattern, .kept = true}});
}

bool Catalog::is_kept(std::string_view topic) { return kept_.match(topic, kept_targets_) > 0; }

bool Catalog::may_be_kept(std::string_view pattern) const {
  return std::ranges::any_of(rules_,
                             [&](const auto& rule) { return core::overlap(rule.first, pattern); });
}

std::vector<KeepRule> Catalog::rules() const {
  std::vector<KeepRule> all;
  all.reserve(rules_.size());
  for (const auto& [pattern, rule] : rules_) all.push_back(rule);
  return all;
}

}  // namespace holler::engine
