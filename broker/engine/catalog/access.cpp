#include "broker/engine/catalog/access.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"

namespace holler::engine {

UserPtr current_user(const UserFinder& find_user, std::string_view name) {
  if (!find_user) return nullptr;
  if (auto user = find_user(name)) return user;
  // Once a broker has no users, everyone may do everything.
  if (auto anyone = find_user(""); anyone && anyone->rights.unlimited) return anyone;
  return std::make_shared<core::User>(core::User{std::string(name)});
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

Refusal check_queue(const Queue* queue, std::string_view name, Purpose purpose,
                    const Submission& from) {
  if (queue == nullptr) return no_queue(name);
  if (queue->store().failure()) return queue->store().failure();
  if (purpose == Purpose::kUse) return check_use(*queue, from);
  if (is_locked_to(from, *queue)) return locked(*queue);
  if (purpose == Purpose::kInspect || !queue->spec().is_dead_letter_queue()) return std::nullopt;
  return Error{ErrorCode::kConflict,
               fmt::format("{} holds dead letters; name {} instead", name,
                           name.substr(0, name.size() - core::kDeadSuffix.size()))};
}

Refusal check_purge_or_delete(const Queue* queue, const Submission& from, std::string_view action) {
  if (queue != nullptr && queue->is_exclusive_to(from.client)) return std::nullopt;
  if (from.user && !from.user->rights.admin) {
    return core::denial(from.user.get(), fmt::format("{}, which is for admins", action));
  }
  return queue != nullptr && queue->spec().exclusive ? locked(*queue) : Refusal();
}

}  // namespace holler::engine
