#pragma once

#include <string>
#include <vector>

#include "broker/engine/api/awaited.h"
#include "broker/engine/api/commands.h"

namespace holler::app {

// What one [[queues]] or [[history]] table of the file asks for.
struct Declared {
  std::string place;                   // "FILE:LINE".
  std::vector<engine::Command> steps;  // Each needs the one before.
  std::string namespace_name{core::kRootNamespaceName};

  // Appends the patterns and the names of the queues that its steps add. `ns` is its namespace.
  void list_additions(core::NamespaceIndex ns, engine::AwaitedDeclarations::Names& patterns,
                      engine::AwaitedDeclarations::Names& queues) const;
};

// A [[queues]] table.
struct DeclaredQueue {
  engine::ChangeQueue settings;  // With the name.
  std::vector<std::string> patterns;
  bool memory = false;
};

// Adds the steps that create the queue or, if it exists, give it these patterns and settings.
// Refuses a bad name or value.
core::Refusal add_steps(const DeclaredQueue& queue, Declared& out);

}  // namespace holler::app
