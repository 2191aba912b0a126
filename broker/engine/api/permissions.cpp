#include "broker/engine/api/permissions.h"

#include "broker/auth/rights.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"

namespace holler::engine {
namespace {

using core::denial;

Error not_a_manager(const core::User* user, std::string_view action) {
  return denial(user, std::string(action) + ", which is for admins and those who manage it");
}

// No overload takes every command, so that a new one cannot be forgotten.
struct CommandPermissions {
  const core::User* user;

  bool is_admin() const { return user != nullptr && user->rights.admin; }
  bool manages(const std::string& name) const {
    return user != nullptr && user->rights.may_manage_queue(name);
  }
  Refusal log_in() const { return auth::require_login(user); }
  Refusal use(const std::string& name, std::string_view what = "queue") const {
    if (user != nullptr && user->rights.may_use_queue(name)) return std::nullopt;
    return denial(user, "use the " + std::string(what) + " " + core::quote(name));
  }
  Refusal use_exchange(const std::string& name) const { return use(name, "exchange"); }
  // Only the engine knows who owns a queue that the broker has named.
  Refusal use_or_own(const std::string& name) const {
    return user != nullptr && name.starts_with(kReservedPrefix) ? Refusal() : use(name);
  }
  Refusal send_to(const std::string& name) const {
    if (user != nullptr && (user->rights.may_send_to(name) || name.starts_with(kReservedPrefix))) {
      return std::nullopt;
    }
    return denial(user, "send to " + core::quote(name));
  }
  Refusal read(const std::string& pattern) const {
    const Refusal malformed = core::check_pattern(pattern);
    return malformed ? malformed : auth::permit_subscribe(user, pattern);
  }

  // The pattern, or a key of kTopicExchange, is to feed a queue.
  Refusal bind(const std::string& pattern) const {
    if (auto refusal = auth::permit_subscribe(user, pattern)) return refusal;
    if (user->rights.may_bind(pattern)) return std::nullopt;
    return denial(user, "bind to " + core::quote(pattern) +
                            ", because a queue cannot leave out the denied topics that it matches");
  }

  // The router has checked a message for a topic. The engine checks each queue that one reaches.
  Refusal operator()(const Publish& command) const {
    for (const Publish::Entry& entry : command.entries) {
      if (entry.message.reply.empty() || entry.source != Publish::Source::kExchange) continue;
      if (auto refusal = auth::permit_reply_topic(user, entry.message.reply)) return refusal;
    }
    return log_in();
  }

  Refusal operator()(const DeclareQueue& command) const {
    if (command.passive) return send_to(command.name);
    const QueueSpec& spec = command.spec;
    if (spec.has_dead_letter_exchange() && spec.dead_letters.exchange.empty() &&
        spec.dead_letters.key) {
      if (auto refusal = send_to(*spec.dead_letters.key)) return refusal;
    }
    // A private queue needs no right to queues, unless it rejects messages: that would keep them
    // from every other queue too.
    const bool is_private = spec.exclusive && !spec.overflow.rejects() && user != nullptr &&
                            !(user->rights.publish.empty() && user->rights.subscribe.empty() &&
                              user->rights.queues.empty());
    if (auto refusal = is_private ? use_or_own(command.name) : use(command.name)) return refusal;
    if (!command.pattern) return std::nullopt;
    const Refusal malformed = core::check_pattern(*command.pattern);
    return malformed ? malformed : bind(*command.pattern);
  }

  Refusal operator()(const Unbind& command) const {
    if (manages(command.name)) return std::nullopt;
    if (auto refusal = use(command.name)) return refusal;
    const Refusal malformed = core::check_stored_pattern(command.pattern);
    return malformed ? malformed : auth::permit_subscribe(user, command.pattern);
  }
  Refusal operator()(const DeleteQueue& command) const {
    return command.as_owner ? log_in() : permit_manage(user, command.name, "drop a queue");
  }
  Refusal operator()(const Purge& command) const {
    return command.as_owner ? log_in() : permit_manage(user, command.name, "purge a queue");
  }
  template <class T>
    requires(kIsOneOf<T, Redrive, ChangeQueue>)
  Refusal operator()(const T& command) const {
    return manages(command.name) ? Refusal() : use(command.name);
  }
  Refusal operator()(const ListConsumers& command) const {
    const bool monitors = user != nullptr && user->rights.may_monitor();
    return monitors || manages(command.name) ? Refusal() : use(command.name);
  }
  Refusal operator()(const ManageJob& command) const {
    if (command.action == ManageJob::Action::kDelete)
      return permit_manage(user, command.name, "delete a job");
    return manages(command.name) ? Refusal() : use(command.name);
  }
  // These two show payloads, so managing or monitoring is not enough.
  Refusal operator()(const ListJobs& command) const {
    return is_admin() ? Refusal() : use(command.name);
  }
  Refusal operator()(const Peek& command) const { return use(command.name); }
  // The engine leaves out, or refuses, what the user has no right to.
  template <class T>
    requires(kIsOneOf<T, ListQueues, ListExchanges, SettleClaim>)
  Refusal operator()(const T& /*command*/) const {
    return log_in();
  }

  Refusal operator()(const DeclareExchange& command) const {
    // A built-in exchange cannot be changed, so declaring one only looks at it.
    const bool only_looks = command.passive || command.name.starts_with(kReservedPrefix);
    return only_looks ? send_to(command.name) : use_exchange(command.name);
  }
  Refusal operator()(const DeleteExchange& command) const { return use_exchange(command.name); }
  Refusal operator()(const Bind& command) const {
    if (auto refusal = command.to_exchange ? use_exchange(command.destination)
                                           : use_or_own(command.destination)) {
      return refusal;
    }
    if (command.source != kTopicExchange) return use_exchange(command.source);
    return command.remove ? auth::permit_subscribe(user, command.key) : bind(command.key);
  }

  template <class T>
    requires(kIsOneOf<T, Consume, Cancel, Get>)
  Refusal operator()(const T& command) const {
    return use_or_own(command.name);
  }

  template <class T>
    requires(kIsOneOf<T, Keep, Forget>)
  Refusal operator()(const T& command) const {
    if (user != nullptr && user->rights.may_manage_history(command.pattern)) return std::nullopt;
    return not_a_manager(user, "change what is kept");
  }
  Refusal operator()(const StartReplay& command) const { return read(command.pattern); }
  Refusal operator()(const ReadBackup& /*command*/) const {
    return auth::permit_admin(user, "take a backup");
  }

  // These concern only what the client already has.
  template <class T>
    requires(kIsOneOf<T, Settle, SetPrefetch, CloseScope, Barrier, BeginStop, CatchUp, MarkCut,
                      Refused, UpdateRights, StopWaiting, ContinueReplay, StopReplay, JobsWritten,
                      Paused, SubscribersFound, Leave>)
  Refusal operator()(const T& /*command*/) const {
    return std::nullopt;
  }
};

}  // namespace

Refusal permit(const core::User* user, const Command& command) {
  return std::visit(CommandPermissions{user}, command);
}

Refusal permit_manage(const core::User* user, std::string_view queue, std::string_view action) {
  if (user != nullptr && user->rights.may_manage_queue(queue)) return std::nullopt;
  return not_a_manager(user, action);
}

Results visible_part(const core::Rights& rights, Results results) {
  const auto is_hidden = [&](const std::string& pattern) { return !rights.may_subscribe(pattern); };
  std::erase_if(results.queues, [&](const auto& each) {
    return !rights.may_use_queue(each.name) && !rights.may_manage_queue(each.name);
  });
  for (QueueSummary& each : results.queues) {
    if (!rights.may_manage_queue(each.name)) std::erase_if(each.patterns, is_hidden);
  }
  std::erase_if(results.rules, [&](const auto& rule) {
    return is_hidden(rule.pattern) && !rights.may_manage_history(rule.pattern);
  });
  return results;
}

}  // namespace holler::engine
