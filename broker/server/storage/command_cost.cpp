#include "broker/server/storage/command_cost.h"

#include <variant>

namespace holler::server {
namespace {

// Set aside for an answer that may be large.
constexpr std::size_t kListingWeight = core::kMiB;

template <class Command>
std::size_t memory_of(const Command& command) {
  std::size_t weight = kCommandWeight;
  if constexpr (requires { command.name; }) weight += command.name.size();
  if constexpr (requires { command.pattern.size(); }) weight += command.pattern.size();
  if constexpr (requires { command.deliveries; })
    weight += kDeliveryWeight * command.deliveries.size();
  if constexpr (requires { command.entries; }) {
    for (const engine::Publish::Entry& entry : command.entries) weight += weight_of(entry);
    for (const engine::Settle& settlement : command.settlements) weight += memory_of(settlement);
  }
  if constexpr (requires { command.arguments; }) {
    for (const engine::Field& field : command.arguments) {
      weight += sizeof field + field.name.size() + (field.value ? field.value->size() : 0);
    }
  }
  if constexpr (requires { command.first_chunk; }) weight += kSmallChunk;
  return weight;
}

}  // namespace

std::size_t weight_of(const engine::Publish::Entry& entry) {
  // The vector that holds it may have room for as many again.
  std::size_t weight = 2 * sizeof entry + entry.message.size();
  if (const core::Options* options = entry.message.options.get()) {
    weight += sizeof *options + options->id.size() + options->key.size();
  }
  for (const std::string& key : entry.extra_keys) weight += sizeof(std::string) + key.size();
  return weight;
}

StorageLink::Cost cost_of(const engine::Command& command) {
  const std::size_t memory = std::visit([](const auto& each) { return memory_of(each); }, command);
  const bool is_listing = engine::is_one_of<engine::Peek, engine::ListQueues>(command);
  return {.weight = memory + (is_listing ? kListingWeight : 0), .memory = memory};
}

}  // namespace holler::server
