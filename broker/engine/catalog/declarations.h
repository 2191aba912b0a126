#pragma once

#include "broker/engine/catalog/access.h"
#include "broker/engine/catalog/catalog_sync.h"

namespace holler::engine {

// Runs the commands that declare and bind queues and exchanges. Each must run in the lane that
// stores what it changes.
class Declarations {
 public:
  Declarations(Catalog& catalog, CatalogSync& sync, Lane& memory, Lane& durable_lane,
               const UserFinder& find_user)
      : catalog_(catalog),
        sync_(sync),
        memory_(memory),
        durable_lane_(durable_lane),
        find_user_(find_user) {}

  Refusal run(const DeclareQueue& command, const Submission& from);
  // The part of that for a queue which exists, without its pattern.
  Refusal redeclare(Queue& queue, const DeclareQueue& command, const Submission& from);
  Refusal run(const DeclareExchange& command, NamespaceIndex ns);
  Refusal run(const DeleteExchange& command, NamespaceIndex ns);
  Refusal run(Bind command, const Submission& from);

  // An exclusive queue is its owner's subscription, so it loses the bindings that the owner could
  // no longer make. Returns whether there were any.
  bool remove_forbidden_bindings(Queue& queue, const core::Rights& rights);

 private:
  Refusal create(const DeclareQueue& command, const Submission& from);

  // Whether the dead letters of the queue are to go by the rights of this user from now on.
  bool becomes_declarer(const Queue& queue, const core::User& user) const;
  Refusal bind(Exchange& source, Bind& command, Queue* queue, const Lane& destination);
  Refusal bind_pattern(Queue& queue, const Bind& command);

  Catalog& catalog_;
  CatalogSync& sync_;
  Lane& memory_;
  Lane& durable_lane_;
  const UserFinder& find_user_;
};

}  // namespace holler::engine
