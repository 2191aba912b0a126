#pragma once

#include "broker/queue/catalog.h"
#include "broker/queue/dispatcher.h"

namespace holler::queue {

// Stores a publish in every queue and history that matches, or in none.
class Intake {
 public:
  Intake(Catalog& catalog, Dispatcher& dispatcher, Vault& disk, Vault& memory, Events& events,
         const Time& now)
      : catalog_(catalog),
        dispatcher_(dispatcher),
        disk_(disk),
        memory_(memory),
        events_(events),
        now_(now) {}

  // `order` must last until the commit.
  core::Refusal take(core::ClientId publisher, const Publish& order);

 private:
  using Targets = std::vector<core::TopicMap::Target>;

  core::Refusal check_room(const Publish& order, const Targets& queues, bool kept);

  Catalog& catalog_;
  Dispatcher& dispatcher_;
  Vault& disk_;
  Vault& memory_;
  Events& events_;
  const Time& now_;
};

}  // namespace holler::queue
