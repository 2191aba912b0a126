#include "broker/server/storage/command_cost.h"

#include <string>
#include <variant>

namespace holler::server {
namespace {

constexpr std::size_t kMessageWeight = 256;
// Set aside for an answer that may be large.
constexpr std::size_t kListingWeight = core::kMiB;

template <class Command>
std::size_t memory_of(const Command& command) {
  std::size_t weight = kCommandWeight;
  if constexpr (requires { command.content; }) weight += command.content.size();
  if constexpr (requires { command.name; }) weight += command.name.size();
  if constexpr (requires { command.pattern; }) weight += command.pattern.size();
  if constexpr (requires { command.deliveries; }) weight += 8 * command.deliveries.size();
  if constexpr (requires { command.letters; }) {
    for (const auto& message : command.letters) {
      weight += kMessageWeight + message.content.size();
      for (const std::string& key : message.more_keys) weight += sizeof(std::string) + key.size();
    }
  }
  if constexpr (requires { command.arguments; }) {
    for (const engine::Field& field : command.arguments) {
      weight += sizeof field + field.name.size() + (field.value ? field.value->size() : 0);
    }
  }
  if constexpr (requires { command.first_chunk; }) weight += kSmallChunk;
  if constexpr (requires { command.settlements; }) {
    for (const engine::SettleMany& settlement : command.settlements)
      weight += memory_of(settlement);
  }
  return weight;
}

}  // namespace

StorageLink::Cost cost_of(const engine::Order& command) {
  const std::size_t memory = std::visit([](const auto& each) { return memory_of(each); }, command);
  const bool is_listing = std::holds_alternative<engine::Peek>(command) ||
                          std::holds_alternative<engine::ListQueues>(command);
  return {.weight = memory + (is_listing ? kListingWeight : 0), .memory = memory};
}

}  // namespace holler::server
