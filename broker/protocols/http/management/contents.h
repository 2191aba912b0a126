#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/protocols/http/management/api_call.h"

namespace holler::http::management {

// What the caller may see of one virtual host. Each part is sorted by name.
struct Contents {
  const engine::QueueSummary* find_queue(std::string_view name) const;
  const engine::ExchangeSummary* find_exchange(std::string_view name) const;

  const core::Namespace* vhost = nullptr;
  std::vector<engine::QueueSummary> queues;
  std::vector<engine::ExchangeSummary> exchanges;  // The default exchange is first.
  std::vector<engine::Bind> bindings;              // Those of the default exchange are first.
};

enum class Parts : std::uint8_t {
  kQueues,
  kExchanges,
  kQueuesAndExchanges,
  kExchangesAndBindings,
  kAll
};

// What to read. The names narrow it down, as in engine::ListQueues and engine::ListExchanges.
struct Selection {
  Parts parts = Parts::kAll;
  std::optional<std::string> queue;
  std::optional<std::string> source;
  std::optional<std::string> destination;
};

// Reads ApiCall::vhosts() one after another, in a Turn unless the answer is sure to be small. It
// passes each to `each`, and then calls `done`, both under ApiCall::guard().
void visit_contents(ApiCall& call, Selection selection, std::function<void(Contents)> each,
                    std::function<void()> done);
// The same for a caller that needs them all together.
void read_contents(ApiCall& call, Selection selection,
                   std::function<void(const std::vector<Contents>&)> done);

// Responds with a listing of the items in one part of `all` that are wanted.
template <class Item>
void respond_with_part(const ApiCall& call, const std::vector<Contents>& all,
                       std::vector<Item> Contents::* part, std::string Item::* name,
                       Tree (*describe)(const core::Namespace&, const Item&),
                       const auto& is_wanted) {
  std::vector<std::pair<const core::Namespace*, const Item*>> items;
  for (const Contents& contents : all) {
    for (const Item& item : contents.*part) {
      if (is_wanted(item)) items.emplace_back(contents.vhost, &item);
    }
  }
  Rows rows{.count = items.size(), .describe = [&](std::size_t row) {
              return describe(*items[row].first, *items[row].second);
            }};
  if (name != nullptr)
    rows.name = [&](std::size_t row) { return std::string_view(items[row].second->*name); };
  call.respond_with_list(rows);
}

// The figures of some queues together.
class QueueTotals {
 public:
  void add(const engine::QueueSummary& queue);
  std::size_t consumers() const { return consumers_; }
  Tree counts() const;
  Tree message_stats() const;

 private:
  std::uint64_t ready_ = 0;
  std::uint64_t delayed_ = 0;
  std::uint64_t held_ = 0;
  std::size_t consumers_ = 0;
  engine::Traffic traffic_;
};

}  // namespace holler::http::management
