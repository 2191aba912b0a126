#include "broker/server/storage/command_cost.h"

#include <variant>

namespace holler::server {
namespace {

// Set aside for an answer that may be large.
constexpr std::size_t kListingOverhead = core::kMiB;

template <class Command>
std::size_t memory_of_command(const Command& command) {
  std::size_t bytes = kCommandOverhead;
  if constexpr (requires { command.name; }) bytes += command.name.size();
  if constexpr (requires { command.pattern.size(); }) bytes += command.pattern.size();
  if constexpr (requires { command.deliveries; }) {
    bytes += kDeliveryOverhead * command.deliveries.size() + command.error.size();
  }
  if constexpr (requires { command.entries; }) {
    for (const engine::Publish::Entry& entry : command.entries) bytes += memory_of(entry);
    for (const engine::Settle& settlement : command.settlements) {
      bytes += memory_of_command(settlement);
    }
  }
  if constexpr (requires { command.arguments; }) {
    for (const engine::Field& field : command.arguments) {
      bytes += sizeof field + field.name.size() + (field.value ? field.value->size() : 0);
    }
  }
  if constexpr (requires { command.after; }) bytes += command.state.size() + command.after.size();
  if constexpr (requires { command.first_chunk; }) bytes += kSmallChunk;
  return bytes;
}

}  // namespace

std::size_t memory_of(const engine::Publish::Entry& entry) {
  // The vector that holds it may have room for as many again.
  std::size_t bytes = 2 * sizeof entry + entry.message.size();
  if (const core::MessageOptions* options = entry.message.options.get()) {
    bytes += sizeof *options + options->id.size() + options->key.size();
  }
  for (const std::string& key : entry.extra_keys) bytes += sizeof(std::string) + key.size();
  return bytes;
}

StorageLink::Cost cost_of(const engine::Command& command) {
  const std::size_t memory =
      std::visit([](const auto& each) { return memory_of_command(each); }, command);
  const bool is_listing = engine::is_one_of<engine::Peek, engine::ListQueues, engine::ListJobs,
                                            engine::ListConsumers, engine::ListExchanges>(command);
  return {.quota_bytes = memory + (is_listing ? kListingOverhead : 0), .memory = memory};
}

}  // namespace holler::server
