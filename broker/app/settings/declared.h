#pragma once

#include <string>
#include <vector>

#include "broker/engine/api/commands.h"

namespace holler::app {

// One step of what the file's [[queues]] and [[history]] ask for.
struct Declared {
  std::string place;  // "FILE:LINE" of its table.
  engine::Command command;
};

// A [[queues]] table.
struct DeclaredQueue {
  engine::ChangeQueue settings;  // With the name.
  std::vector<std::string> patterns;
  bool memory = false;
};

// Adds the commands that create the queue or, if it exists, give it these patterns and settings.
// Refuses a bad name or value.
core::Refusal add_commands(const DeclaredQueue& queue, const std::string& place,
                           std::vector<Declared>& out);

}  // namespace holler::app
