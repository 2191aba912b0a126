#include "broker/engine/commands/exchange_listing.h"

#include <memory>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/engine/catalog/access.h"

namespace holler::engine {
namespace {

constexpr Amount kMaxListedBindings{1000, 256 * core::kKiB};
constexpr std::size_t kListedExchangeBytes = 256;

// `rights` is null for a client that may see everything.
bool may_see(const core::Rights* rights, const std::string& exchange) {
  return rights == nullptr || exchange == kTopicExchange || rights->may_use_queue(exchange);
}

bool may_see(const core::Rights* rights, const Bind& binding) {
  return rights == nullptr ||
         (!binding.to_exchange && rights->may_manage_queue(binding.destination)) ||
         (rights->may_use_queue(binding.destination) &&
          (binding.source != kTopicExchange || rights->may_subscribe(binding.key)));
}

std::size_t listed_size(const Bind& binding) {
  std::size_t bytes = binding.destination.size() + binding.key.size();
  for (const Field& field : binding.arguments)
    bytes += field.name.size() + (field.value ? field.value->size() : 0);
  return bytes;
}

// `queue` is the one that ListExchanges::destination names, if any.
bool is_wanted(const ListExchanges& command, const Bind& binding, const Queue* queue) {
  return !command.destination || binding.destination == *command.destination ||
         (queue != nullptr &&
          (binding.destination == queue->name || binding.destination == queue->declared_name()));
}

void use_declared_name(Bind& binding, const Submission& from, Catalog& catalog) {
  if (binding.to_exchange) return;
  if (const Queue* queue = catalog.find(from.ns, binding.destination))
    binding.destination = queue->declared_name();
}

ExchangeSummary summarize(const Exchange& exchange, const ListExchanges& command,
                          const Submission& from, const core::Rights* rights, Catalog& catalog,
                          Amount most) {
  ExchangeSummary summary{exchange.name, exchange.spec};
  store::Budget budget(most);
  const Queue* wanted = command.destination ? catalog.find(from.ns, *command.destination) : nullptr;
  const auto add = [&](const Bind& binding, const Queue* queue) {
    if (!is_wanted(command, binding, wanted)) return;
    if (!may_see(rights, binding) || (queue != nullptr && is_hidden_from(from, *queue))) return;
    ++summary.binding_count;
    if (budget.spent()) return;
    budget.spend(listed_size(binding));
    summary.bindings.push_back(binding);
    if (command.with_all_bindings) use_declared_name(summary.bindings.back(), from, catalog);
  };
  if (exchange.name == kTopicExchange) {
    for (const Queue* queue : catalog.all(from.ns)) {
      for (const std::string& pattern : queue->patterns) {
        add({.source = exchange.name, .destination = queue->name, .key = pattern}, queue);
      }
    }
  }
  for (const auto& [key, binding] : exchange.bindings) add(binding.declared, binding.queue);
  return summary;
}

}  // namespace

Obstacle list_exchanges(const ListExchanges& command, const Submission& from, Catalog& catalog,
                        Lane& lane, Answer& answer) {
  if (!lane.may_send_listing()) return {.retry = Obstacle::Retry::kWithOutputBudget};
  const core::Rights* rights =
      from.user && !from.user->rights.may_monitor() ? &from.user->rights : nullptr;
  auto results = std::make_shared<Results>();
  if (command.exchange) {
    if (!may_see(rights, *command.exchange)) {
      return {core::denial(from.user.get(), "use the exchange " + core::quote(*command.exchange))};
    }
    const Exchange* exchange = catalog.exchanges(from.ns).find(*command.exchange);
    if (exchange == nullptr) return {no_exchange(*command.exchange)};
    results->exchanges.push_back(
        summarize(*exchange, command, from, rights, catalog, kMaxListedBindings));
    lane.count_listing(results->exchanges.front().bindings.size() * kListedExchangeBytes);
  } else {
    const Amount most = command.with_all_bindings ? Amount{SIZE_MAX, SIZE_MAX} : Amount();
    std::size_t rows = 0;
    for (const auto& [name, exchange] : catalog.exchanges(from.ns).all()) {
      // The default exchange has no bindings, and no name to ask for them by.
      if (name.empty() || (command.source && name != *command.source) || !may_see(rights, name))
        continue;
      ExchangeSummary summary = summarize(exchange, command, from, rights, catalog, most);
      if (command.destination && summary.binding_count == 0 && name != *command.destination)
        continue;
      rows += 1 + summary.bindings.size();
      results->exchanges.push_back(std::move(summary));
    }
    lane.count_listing(rows * kListedExchangeBytes);
  }
  answer.results = std::move(results);
  return {};
}

}  // namespace holler::engine
