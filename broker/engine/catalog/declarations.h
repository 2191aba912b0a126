#pragma once

#include <utility>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Whether the client may have the queue. The rights that a name alone decides are checked before.
core::Refusal check_use(const Queue& queue, const Command& command);
// Whether it is exclusive to another client. Admins may still look into it, and unbind it.
bool is_locked_to(const Command& command, const Queue& queue);
// For purging or deleting. `queue` is null if there is none.
core::Refusal check_control(const Queue* queue, const Command& command, std::string_view action);

// The rules for declaring exchanges, bindings and plain queues, which are RabbitMQ's.
class Declarations {
 public:
  Declarations(Catalog& catalog, BufferedStore& disk, BufferedStore& memory, UserFinder find_user)
      : catalog_(catalog),
        exchanges_(catalog.exchanges()),
        disk_(disk),
        memory_(memory),
        find_user_(std::move(find_user)) {}

  core::Refusal run(const DeclareQueue& order, const Command& command);
  core::Refusal run(const DeclareExchange& order);
  core::Refusal run(const DeleteExchange& order);
  core::Refusal run(Bind order, const Command& command);
  // An exclusive queue is its owner's subscription, so it loses the bindings that the owner could
  // no longer make. Returns whether there were any.
  bool restrict(Queue& queue, const core::Rights& rights);

 private:
  core::Refusal open(bool on_disk) { return on_disk ? catalog_.open_disk() : memory_.open(); }
  core::Refusal take_over(Queue& queue, const DeclareQueue& order, const Command& command);
  core::Refusal bind(Exchange& source, Bind& order, Queue* queue, const BufferedStore& destination);
  core::Refusal bind_pattern(Queue& queue, const Bind& order);

  Catalog& catalog_;
  Exchanges& exchanges_;
  BufferedStore& disk_;
  BufferedStore& memory_;
  const UserFinder find_user_;
};

}  // namespace holler::engine
