#include "broker/engine/catalog/access.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/permissions.h"

namespace holler::engine {

UserPtr current_user(const UserFinder& find_user, std::string_view name) {
  if (!find_user) return nullptr;
  if (auto user = find_user(name)) return user;
  // Once a broker has no users, everyone may do everything.
  if (auto anyone = find_user(""); anyone && anyone->rights.unlimited) return anyone;
  return user_without_rights(name);
}

UserPtr declarer_of(const Queue& queue, const UserFinder& find_user) {
  const QueueSettings& settings = *queue.settings;
  if (!settings.declarer) return nullptr;
  if (settings.declarer_rights) {
    return std::make_shared<core::User>(
        core::User{.name = *settings.declarer, .rights = *settings.declarer_rights});
  }
  const UserPtr user = current_user(find_user, *settings.declarer);
  return !user || user->belongs_to(*queue.parent) ? user : user_without_rights(*settings.declarer);
}

core::Rights sending_rights(const core::Rights& rights) {
  return {.publish = rights.publish, .queues = rights.queues, .deny = rights.deny};
}

Refusal check_use(const Queue& queue, const Submission& from) {
  if (queue.is_exclusive_to(from.client)) return std::nullopt;
  if (queue.spec().exclusive) return locked(queue);
  if (!from.user || from.user->rights.may_use_queue(queue.name)) return std::nullopt;
  return core::denial(from.user.get(), "use the queue " + core::quote(queue.name));
}

bool is_locked_to(const Submission& from, const Queue& queue) {
  return queue.spec().exclusive && queue.owner != from.client && from.user &&
         !from.user->rights.admin;
}

bool is_hidden_from(const Submission& from, const Queue& queue) {
  return is_locked_to(from, queue) && !from.user->rights.may_monitor();
}

bool may_keep_consumer(const UserPtr& user, ClientId client, const Queue& queue) {
  return !user || user->rights.may_use_queue(queue.name) ||
         (queue.spec().server_named && queue.owner == client);
}

Refusal check_queue(const Queue* queue, std::string_view name, Purpose purpose,
                    const Submission& from) {
  if (queue == nullptr) return no_queue(name);
  if (queue->store().failure()) return queue->store().failure();
  if (purpose == Purpose::kUse) return check_use(*queue, from);
  if (purpose == Purpose::kList) return is_hidden_from(from, *queue) ? locked(*queue) : Refusal();
  if (is_locked_to(from, *queue)) return locked(*queue);
  if (purpose == Purpose::kInspect || !queue->spec().is_dead_letter_queue()) return std::nullopt;
  return Error{ErrorCode::kConflict,
               fmt::format("{} holds dead letters; name {} instead", name,
                           name.substr(0, name.size() - core::kDeadSuffix.size()))};
}

Refusal check_purge_or_delete(const Queue* queue, std::string_view name, const Submission& from,
                              std::string_view action) {
  if (queue != nullptr && queue->is_exclusive_to(from.client)) return std::nullopt;
  if (auto refusal = from.user ? permit_manage(from.user.get(), name, action) : Refusal())
    return refusal;
  return queue != nullptr && queue->spec().exclusive ? locked(*queue) : Refusal();
}

}  // namespace holler::engine
