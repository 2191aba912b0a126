#include "broker/engine/cluster/unused_exchanges.h"

#include <vector>

#include "broker/engine/cluster/peer_work.h"

namespace holler::engine {
namespace {

constexpr Duration kAutoDeleteInterval{1000};

}  // namespace

void UnusedExchanges::add(const Exchange& exchange, bool was_unbound_here) {
  const NameInNamespace name{exchange.ns, exchange.name};
  next_tries_[name] = now_ + kAutoDeleteInterval;
  if (!was_unbound_here) return;
  Task& task = submit(name);
  // Claimed now, so that whoever learns of the binding's removal waits for the outcome.
  if (links_.is_clustered() && links_.has_all_links()) {
    work_of(task).claim.emplace(claims_, std::vector{claimed_name_of(name)});
  }
}

// Each has a client of its own, so that none waits for another. It asks for an answer, because it
// then keeps its claim until the other brokers have the deletion in effect.
Task& UnusedExchanges::submit(const NameInNamespace& exchange) {
  const auto& [ns, name] = exchange;
  return tasks_.add({++last_client_, /*command_id=*/1,
                     DeleteExchange{.name = name, .is_automatic = true}, nullptr, ns});
}

std::string UnusedExchanges::claimed_name_of(const NameInNamespace& exchange) const {
  return NameClaims::for_exchange(catalog_.in(exchange.first).ns, exchange.second);
}

void UnusedExchanges::discard_answers(Events& events) const {
  if (last_client_ == kFirstInternalClient) return;
  std::erase_if(events, [this](const Event& event) {
    return event.client > kFirstInternalClient && event.client <= last_client_;
  });
}

void UnusedExchanges::run() {
  for (auto next = next_tries_.begin(); next != next_tries_.end();) {
    auto& [name, time] = *next;
    if (time > now_) {
      ++next;
    } else if (const Exchange* exchange = catalog_.exchanges(name.first).find(name.second);
               exchange == nullptr || !exchange->is_unused) {
      next = next_tries_.erase(next);
    } else {
      time = now_ + kAutoDeleteInterval;
      if (!claims_.is_claimed(claimed_name_of(name))) submit(name);
      ++next;
    }
  }
}

}  // namespace holler::engine
