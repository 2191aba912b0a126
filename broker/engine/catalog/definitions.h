#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/core/access.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/traits.h"
#include "broker/engine/api/types.h"

// Exchanges, bindings and plain queues, as a store keeps them. This is part of the format on disk:
// a key begins with a letter for its kind, and a value with its version.
namespace holler::engine {

struct Plain {
  std::string name;  // As it was declared.
  QueueTraits traits;
  // Its dead letters go only where the user of this name may send them. None is a broker with no
  // users.
  std::optional<core::User> declarer;
};

// The settings that are stored as one text.
std::string words_of(const QueueTraits& traits);

Definition definition_of(const Plain& queue);
Definition definition_of(const DeclareExchange& exchange);
Definition definition_of(const Bind& binding);

// Each yields nothing for another kind, and throws StoreError for what it cannot read.
std::optional<Plain> read_plain(const Definition& definition);
std::optional<DeclareExchange> read_exchange(const Definition& definition);
std::optional<Bind> read_binding(const Definition& definition);

// About the memory that it takes once it is loaded.
inline std::size_t cost_of(const Definition& definition) {
  return 320 + 3 * (definition.key.size() + definition.value.size());
}

}  // namespace holler::engine
