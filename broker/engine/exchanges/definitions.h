#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "broker/engine/api/commands.h"

// Exchanges and bindings, as a store keeps them. This is part of the format on disk: a key begins
// with a letter for its kind, and a value with its version.
namespace holler::engine {

struct ExchangeDefinition {
  std::string name;
  ExchangeSpec spec;
};

Definition definition_of(const ExchangeDefinition& exchange);
Definition definition_of(const Bind& binding);

// Each yields nothing for another kind, and throws StoreError for what it cannot read.
std::optional<ExchangeDefinition> read_exchange(const Definition& definition);
std::optional<Bind> read_binding(const Definition& definition);
// The same for a key alone. The name is empty if it is not an exchange's.
std::optional<Bind> read_binding_key(std::string_view key);
std::string_view exchange_name_in(std::string_view key);
[[noreturn]] void refuse_definition();

// About the memory that it takes once it is loaded.
inline std::size_t cost_of(const Definition& definition) {
  return 320 + 3 * (definition.key.size() + definition.value.size());
}

}  // namespace holler::engine
