#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "broker/engine/catalog/client_rights.h"
#include "broker/engine/lane/queue.h"

// The checks of rights that depend on a queue's owner. api/permissions.h has those that do not.
namespace holler::engine {

// A user's rights as they are now, or null if there is no such user.
using UserFinder = std::function<UserPtr(std::string_view name)>;

// The same, but a user that is gone has no rights. Null if there is no `find_user`.
UserPtr current_user(const UserFinder& find_user, std::string_view name);

// The user whose rights the queue's dead letters go by. Null if they may go anywhere.
UserPtr declarer_of(const Queue& queue, const UserFinder& find_user);
// The part of these rights that routing looks at.
core::Rights sending_rights(const core::Rights& rights);

// For consuming, binding and declaring.
Refusal check_use(const Queue& queue, const Submission& from);
// Whether it is exclusive to another client. An admin may still look into it, and unbind it.
bool is_locked_to(const Submission& from, const Queue& queue);
// Whether listings leave it out for that reason. Those who monitor see every queue.
bool is_hidden_from(const Submission& from, const Queue& queue);
// For purging or deleting as its owner. `queue` is null if there is none of that name.
Refusal check_purge_or_delete(const Queue* queue, std::string_view name, const Submission& from,
                              std::string_view action);
// For a consumer that the client has, after a change of its rights.
bool may_keep_consumer(const UserPtr& user, ClientId client, const Queue& queue);

enum class Purpose : std::uint8_t {
  kUse,
  kList,     // Whoever monitors may, even if it is exclusive to another client.
  kInspect,  // An admin may, even if it is exclusive to another client.
  kManage,   // The same, but it must not be a dead-letter queue.
};

// Refuses if there is no such queue, if its store has failed, or if the client may not.
Refusal check_queue(const Queue* queue, std::string_view name, Purpose purpose,
                    const Submission& from);

}  // namespace holler::engine
