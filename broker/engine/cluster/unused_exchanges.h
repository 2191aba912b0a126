#pragma once

#include <map>
#include <string>

#include "broker/engine/api/events.h"
#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/name_claims.h"
#include "broker/engine/schedule/task_queues.h"

namespace holler::engine {

// Auto-deletes the exchanges that other brokers may be binding at the same moment. That takes a
// command, which claims the name and then looks again.
class UnusedExchanges {
 public:
  UnusedExchanges(Catalog& catalog, TaskQueues& tasks, PeerLinks& links, NameClaims& claims,
                  const Time& now)
      : catalog_(catalog), tasks_(tasks), links_(links), claims_(claims), now_(now) {}

  // The exchange has lost its last binding. If another broker has caused that, it normally deletes
  // the exchange, and this one looks only later.
  void add(const Exchange& exchange, bool was_unbound_here);
  void run();
  void discard_answers(Events& events) const;
  bool is_busy() const { return !next_tries_.empty(); }

 private:
  Task& submit(const NameInNamespace& exchange);
  std::string claimed_name_of(const NameInNamespace& exchange) const;

  Catalog& catalog_;
  TaskQueues& tasks_;
  PeerLinks& links_;
  NameClaims& claims_;
  const Time& now_;
  std::map<NameInNamespace, Time> next_tries_;
  ClientId last_client_ = kFirstInternalClient;
};

}  // namespace holler::engine
