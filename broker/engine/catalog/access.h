#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "broker/engine/lane/queue.h"

// The checks of rights that depend on a queue's owner. api/permissions.h has those that do not.
namespace holler::engine {

// A user's rights as they are now, or null if there is no such user.
using UserFinder = std::function<UserPtr(std::string_view name)>;

// The same, but a user that is gone has no rights. Null if there is no `find_user`.
UserPtr current_user(const UserFinder& find_user, std::string_view name);

inline std::string name_of(const UserPtr& user) { return user ? user->name : std::string(); }

// For consuming, binding and declaring.
Refusal check_use(const Queue& queue, const Submission& from);
// Whether it is exclusive to another client. An admin may still look into it, and unbind it.
bool is_locked_to(const Submission& from, const Queue& queue);
// For purging or deleting as its owner. `queue` is null if there is none.
Refusal check_purge_or_delete(const Queue* queue, const Submission& from, std::string_view action);

enum class Purpose : std::uint8_t {
  kUse,
  kInspect,  // An admin may, even if it is exclusive to another client.
  kManage,   // The same, but it must not be a dead-letter queue.
};

// Refuses if there is no such queue, if its store has failed, or if the client may not.
Refusal check_queue(const Queue* queue, std::string_view name, Purpose purpose,
                    const Submission& from);

}  // namespace holler::engine
