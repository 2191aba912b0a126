#include "broker/engine/cluster/command_gate.h"

#include <algorithm>
#include <utility>

#include "broker/core/topic/topic.h"
#include "broker/engine/catalog/access.h"

namespace holler::engine {
namespace {

// Null if it names no queue.
const std::string* queue_named_by(const Command& command) {
  const auto name = []<class T>(const T& each) -> const std::string* {
    if constexpr (kIsOneOf<T, DeclareQueue, Unbind, DeleteQueue, Purge, Redrive, Peek, Consume,
                           Cancel, Get, ChangeQueue, ListJobs, ManageJob>) {
      return &each.name;
    } else if constexpr (kIsOneOf<T, Bind>) {
      return each.to_exchange ? nullptr : &each.destination;
    } else {
      return nullptr;
    }
  };
  return std::visit(name, command);
}

// The client whose jobs the command concerns.
ClientId holder_in(const Submission& from) {
  const auto* claim = std::get_if<SettleClaim>(&from.command);
  return claim != nullptr ? claim->receipt.client : from.client;
}

bool settles_with_confirmation(const Command& command) {
  if (std::holds_alternative<SettleClaim>(command)) return true;
  if (const auto* settle = std::get_if<Settle>(&command)) return !settle->is_unconfirmed;
  const auto* batch = std::get_if<Publish>(&command);
  return batch != nullptr && !batch->settlements.empty();
}

// Whether it adds to the catalog or changes it, and removes nothing.
bool declares(const Command& command) {
  const auto adds = []<class T>(const T& each) {
    if constexpr (kIsOneOf<T, DeclareQueue, DeclareExchange>) return !each.passive;
    if constexpr (kIsOneOf<T, Bind>) return !each.remove;
    return kIsOneOf<T, ChangeQueue>;
  };
  return std::visit(adds, command);
}

}  // namespace

bool CommandGate::is_finished(const Task& task) {
  if (!task.peer_work || !task.peer_work->is_answered) return false;
  // Its consumer may have begun after the new rights had been applied.
  if (const Submission& from = task.submission; task.has_new_rights) {
    parts_.workers.end_forbidden_consumers(from.client, [&](const Queue& queue) {
      return queue.ns() == from.ns &&
             (task.is_shut_out || !may_keep_consumer(from.user, from.client, queue));
    });
  }
  return true;
}

Obstacle CommandGate::before(Task& task, const Lane& lane) {
  if (!parts_.links.is_clustered()) return {};
  const Submission& from = task.submission;
  if (const auto* settlement = std::get_if<SettleClaim>(&from.command);
      settlement != nullptr && settlement->receipt.broker != 0) {
    return parts_.commands.forward(task, settlement->receipt);
  }
  const std::string* name = queue_named_by(from.command);
  Queue* queue = name != nullptr ? parts_.catalog.find(from.ns, *name) : nullptr;
  if (is_remote_client(from.client)) {
    if (name != nullptr && !parts_.clients.may_use(from.client, queue)) return {no_queue(*name)};
  } else if (queue != nullptr && queue->is_remote()) {
    return parts_.commands.forward(task, *queue);
  }
  // It was sent to a home that no longer has the queue, and its lane must be chosen again.
  if (task.peer_work && std::exchange(task.peer_work->was_forwarded, false)) {
    task.progress.needs_memory_lane = false;
    return {.retry = Obstacle::Retry::kNextGroup};
  }
  const bool is_listing = std::holds_alternative<ListQueues>(from.command);
  if ((name != nullptr && queue == nullptr) || is_listing ||
      is_one_of<DeclareExchange, DeleteExchange, Bind>(from.command)) {
    if (Obstacle obstacle = await_declarations(task, parts_.links)) return obstacle;
  }
  if (Obstacle obstacle = is_listing ? parts_.counts.gather(task) : await_names(task))
    return obstacle;
  if (!lane.is_durable) version_before_ = parts_.links.version();
  return {};
}

CommandGate::NameUse CommandGate::names_used_by(NamespaceCatalog& part, const Command& command) {
  if (const auto* queue = std::get_if<DeclareQueue>(&command)) {
    if (queue->passive || queue->spec.server_named || part.find(queue->name) != nullptr) {
      return {};
    }
    NameUse use{{NameClaims::for_queue(part.ns, queue->name)},
                true,
                queue->spec.lifetime() == Lifetime::kDurable};
    if (queue->spec.has_dead_letter_queue()) {
      use.names.push_back(use.names.front() + std::string(core::kDeadSuffix));
    }
    return use;
  }
  if (const auto* declaration = std::get_if<DeclareExchange>(&command)) {
    const bool is_new = part.exchanges.find(declaration->name) == nullptr;
    return {{NameClaims::for_exchange(part.ns, declaration->name)},
            is_new && !declaration->passive,
            declaration->spec.durable};
  }
  if (const auto* deletion = std::get_if<DeleteExchange>(&command)) {
    const Exchange* exchange = part.exchanges.find(deletion->name);
    if (deletion->is_automatic && (exchange == nullptr || !exchange->is_unused)) return {};
    // Whether it is unused depends on the bindings in memory too.
    return {{NameClaims::for_exchange(part.ns, deletion->name)},
            exchange != nullptr &&
                (!exchange->lane->is_durable || deletion->if_unused || deletion->is_automatic),
            exchange != nullptr && exchange->lane->is_durable && !deletion->is_automatic};
  }
  const auto* binding = std::get_if<Bind>(&command);
  return binding != nullptr ? names_used_by(part, *binding) : NameUse();
}

// A queue's home orders the changes to its bindings, and the shared store those to durable ones.
CommandGate::NameUse CommandGate::names_used_by(NamespaceCatalog& part, const Bind& command) {
  const auto is_in_memory = [&](const std::string& name) {
    const Exchange* exchange = part.exchanges.find(name);
    return exchange != nullptr && !exchange->lane->is_durable;
  };
  NameUse use{{NameClaims::for_exchange(part.ns, command.source)}, is_in_memory(command.source)};
  if (command.to_exchange) {
    use.names.push_back(NameClaims::for_exchange(part.ns, command.destination));
    use.needs_claim |= is_in_memory(command.destination);
  } else {
    const Queue* queue = part.find(command.destination);
    use.needs_claim &= queue != nullptr && queue->is_durable();
  }
  return use;
}

Obstacle CommandGate::await_names(Task& task) {
  NameUse use = names_used_by(parts_.catalog.in(task.submission.ns), task.submission.command);
  if (use.needs_claim) return claim(task, std::move(use));
  if (task.peer_work) task.peer_work->claim.reset();
  auto are_free = [this, names = std::move(use.names)] {
    return parts_.links.is_cut_off() ||
           std::ranges::none_of(names, std::bind_front(&NameClaims::is_claimed, &parts_.claims));
  };
  return are_free() ? Obstacle() : wait_until(task, std::move(are_free));
}

// A broker that is cut off goes on without it, and the catalog then refuses any addition in memory.
Obstacle CommandGate::claim(Task& task, NameUse use) {
  const PeerLinks& links = parts_.links;
  const auto must_go_without = [&links, is_durable = use.is_durable] {
    return is_durable ? !links.is_connected() : links.is_cut_off();
  };
  if (must_go_without()) {
    const auto* deletion = std::get_if<DeleteExchange>(&task.submission.command);
    return {deletion != nullptr && deletion->is_automatic ? peers_unreachable() : Refusal()};
  }
  std::optional<NameClaims::Claim>& held = work_of(task).claim;
  // Its stamp must be above those of the claims that may have been granted.
  if (!held && !links.has_all_links())
    return wait_until(
        task, [&links, must_go_without] { return must_go_without() || links.has_all_links(); });
  NameClaims::Claim& own = held ? *held : held.emplace(parts_.claims, std::move(use.names));
  if (own.is_granted()) return {};
  return wait_until(task,
                    [&own, must_go_without] { return must_go_without() || own.is_granted(); });
}

Obstacle CommandGate::after(Task& task, const Answer& answer, const Lane& lane) {
  if (!parts_.links.is_clustered()) return {};
  const ClientId client = holder_in(task.submission);
  const Command& command = task.submission.command;
  if (declares(command) || is_one_of<Unbind, DeleteQueue, DeleteExchange, Bind>(command)) {
    if (!lane.is_durable) return await_effect(task);
    // A durable removal may take bindings in memory with it, or leave an exchange to be
    // auto-deleted.
    if (declares(command) || !parts_.links.is_connected()) return {};
    work_of(task).after_commit = PeerWork::Step::kAwaitEffect;
    return {.retry = Obstacle::Retry::kInMemoryLane};
  }
  if (RemoteHolders::lacks_holders(answer)) {
    if (!lane.is_durable) return parts_.holders.ask(task, answer);
    work_of(task).after_commit = PeerWork::Step::kAskForHolders;
    return {.retry = Obstacle::Retry::kInMemoryLane};
  }
  if (!parts_.consumers.has_homes(client)) return {};
  if (const auto* prefetch = std::get_if<SetPrefetch>(&command)) {
    parts_.consumers.set_prefetch(client, *prefetch);
  } else if (const auto* close = std::get_if<CloseScope>(&command)) {
    parts_.consumers.set_prefetch(client, {close->scope, 0, /*shared=*/true});
  } else if (!settles_with_confirmation(command)) {
    return {};
  }
  if (!lane.is_durable) return ping_homes(task);
  if (!parts_.settler.has_deferred(client)) return {};
  work_of(task).after_commit =
      PeerWork::Step::kPingHomes;  // Jobs in memory are settled only after the commit.
  return {.retry = Obstacle::Retry::kInMemoryLane};
}

// It waits even if it has changed nothing, since another client may just have made the same change.
Obstacle CommandGate::await_effect(Task& task) const {
  const PeerLinks& links = parts_.links;
  const auto is_in_effect = [&links, version = links.version()] {
    return links.is_cut_off() || links.all_applied(version);
  };
  if (is_in_effect()) return {};
  work_of(task).has_declared =
      declares(task.submission.command) && links.version() != version_before_;
  return wait_until(task, is_in_effect);
}

Obstacle CommandGate::ping_homes(Task& task) {
  std::vector<CallPtr> calls = parts_.consumers.ping_homes(holder_in(task.submission));
  if (calls.empty()) return {};
  work_of(task).calls = calls;
  return wait_for(task, std::move(calls));
}

Obstacle CommandGate::before_held_answer(Task& task) {
  Answer& answer = *task.answer;
  if (!task.peer_work || answer.refusal) return {};
  PeerWork& work = *task.peer_work;
  const PeerWork::Step step = std::exchange(work.after_commit, PeerWork::Step::kNone);
  if (step == PeerWork::Step::kAwaitEffect) return await_effect(task);
  if (step == PeerWork::Step::kPingHomes) return ping_homes(task);
  if (step == PeerWork::Step::kAskForHolders) return parts_.holders.ask(task, answer);
  if (RemoteHolders::lacks_holders(answer)) RemoteHolders::complete(work, answer);
  if (work.has_declared && parts_.links.is_cut_off()) {
    answer = {answer.command_id,
              Error{ErrorCode::kStorage,
                    "the other brokers can no longer be reached; the outcome is unknown"}};
  } else if (settles_with_confirmation(task.submission.command) &&
             std::ranges::any_of(work.calls, &Call::has_failed)) {
    answer = {answer.command_id, link_lost_meanwhile()};
  }
  return {};
}

}  // namespace holler::engine
