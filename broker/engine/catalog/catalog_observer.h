#pragma once

#include <string>

#include "broker/engine/api/types.h"

namespace holler::engine {

struct Queue;

// Is told of each change to the part of the catalog that is in memory.
class CatalogObserver {
 public:
  // Asked before a client adds a queue, a pattern, an exchange or a binding, or changes settings.
  virtual Refusal check_addition() const = 0;

  // These four are only for queues whose home is this broker. A dead-letter queue comes and goes
  // with its queue, and is not reported.
  virtual void on_queue_created(Queue& queue) = 0;
  virtual void on_settings_changed(const Queue& queue) = 0;
  virtual void on_queue_dropped(const Queue& queue) = 0;
  virtual void on_pattern(const Queue& queue, const std::string& pattern, bool added) = 0;

  // For an exchange or a binding. What Exchanges::load() adds is not reported.
  virtual void on_definition(NamespaceIndex ns, const Definition& definition, bool added) = 0;

 protected:
  ~CatalogObserver() = default;
};

}  // namespace holler::engine
