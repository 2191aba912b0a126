#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/postgres/store_context.h"

namespace holler::postgres {

// The ids of recent publishes, for recognising a repeat. A transaction looks them up in one query
// and writes them in one, under the exclusive lock. JobStore and SharedStore document the
// functions.
class PublishIds {
 public:
  explicit PublishIds(StoreContext& context) : context_(context), connection_(context.connection) {}

  void expect(std::vector<std::string> ids, store::NamespaceId namespace_id);
  bool remembers(std::string_view id, core::Time now, store::NamespaceId namespace_id);
  void remember(std::string_view id, core::Time until, store::NamespaceId namespace_id);

  // Deletes some expired ids, and returns whether there are more.
  bool tidy(core::Time now);
  // Writes the new ids. Call it before the commit.
  void flush();
  void end_transaction() { by_namespace_.clear(); }

 private:
  using Expiries = std::map<std::string, core::Time, std::less<>>;
  struct Cache {
    std::vector<std::string> expected;  // To be looked up with the next id that is not known.
    Expiries known;                     // Time::min() for an id that the table lacks.
    Expiries unsaved;
  };

  StoreContext& context_;
  Connection& connection_;
  std::map<store::NamespaceId, Cache> by_namespace_;
};

}  // namespace holler::postgres
