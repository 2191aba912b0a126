#include <cstdint>
#include <string>
#include <vector>

#include "broker/cluster/control.h"
#include "broker/cluster/entry.h"
#include "broker/cluster/packets.h"
#include "broker/cluster/valkey/endpoint.h"
#include "broker/cluster/valkey/resp.h"
#include "broker/core/topic/topic.h"
#include "tests/fuzz/require.h"

namespace holler::cluster {
namespace {

std::vector<RespValue> values_in(std::string_view input, std::size_t step) {
  RespReader reader(64);
  std::vector<RespValue> values;
  for (std::size_t at = 0; at < input.size(); at += step) {
    for (std::string_view part = input.substr(at, step); !part.empty() && !reader.failed();) {
      if (auto value = reader.next(part)) values.push_back(std::move(*value));
    }
  }
  return values;
}

bool any_properties(std::string_view /*bytes*/) { return true; }

void pass_on(const Entry& entry, std::size_t batch) {
  std::vector<core::Message> messages;
  const std::size_t bytes = entry.read(batch, messages);
  require(!core::check_topic(entry.topic(batch)), "a valid entry has good topics");
  for (std::string_view rest = messages.front().headers; !rest.empty();) core::take_header(rest);

  EntryWriter writer;
  writer.add({.topic = entry.topic(batch), .messages = messages});
  const OutgoingEntry outgoing = writer.take().at(0);
  const auto copy = Entry::parse(outgoing.description(entry.header()), outgoing.payloads);
  require(copy && copy->is_valid(64, any_properties) && copy->batch_count() == 1,
          "a copy is valid");
  std::vector<core::Message> copies;
  require(copy->read(0, copies) == bytes && copies.size() == messages.size() &&
              copies.back().payload == messages.back().payload,
          "a batch reads back");
}

std::unique_ptr<Entry> read_back(const OutgoingEntry& outgoing, const Entry& original) {
  auto copy = Entry::parse(outgoing.description(original.header()), {});
  require(copy != nullptr, "a control entry reads back");
  return copy;
}

void pass_on_control(const Entry& entry) {
  if (is_piece(entry)) {
    PacketAssembler assembler(/*own_broker=*/1);
    for (int repeat = 0; repeat < 2; ++repeat) {
      const auto packet = assembler.add(entry);
      require(!packet || *packet == entry.payloads(), "no packet is made of a repeated piece");
    }
  }
  if (const auto status = read_heartbeat(entry)) {
    require(status->name.find_first_of(" \n\x1b") == std::string::npos, "a name is one word");
    const auto copy = read_heartbeat(*read_back(write_heartbeat(*status), entry));
    require(copy && copy->name == status->name && copy->figures == status->figures,
            "a heartbeat reads back");
  }
  if (const auto question = read_question(entry)) {
    const auto copy = read_question(*read_back(write_question(*question), entry));
    require(copy && copy->kind == question->kind && copy->filter == question->filter,
            "a question reads back");
  }
  if (const auto reply = read_reply(entry, 0)) {
    const auto copy = read_reply(*read_back(write_reply(*reply), entry), 0);
    require(copy && copy->topics == reply->topics &&
                copy->connections.size() == reply->connections.size(),
            "a reply reads back");
  }
}

}  // namespace
}  // namespace holler::cluster

// As replies, as a URL, and as an entry whose first byte says how much of the rest is payloads.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler::cluster;
  if (size == 0) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  holler::require(values_in(input, size) == values_in(input, 1), "cuts make no difference");
  const auto server = ValkeyEndpoint::parse(input);
  holler::require(!server || server->address().find('@') == std::string::npos,
                  "an address has no login");

  const std::string_view payloads = input.substr(1, data[0] % 8);
  const auto entry = Entry::parse(input.substr(1 + payloads.size()), std::string(payloads));
  if (!entry || !entry->is_valid(64, any_properties)) return 0;
  if (const auto marker = read_marker(*entry)) {
    holler::require(marker->shard < Marker::kMaxShardCount, "a marker names a shard");
    const auto copy = Entry::parse(write_marker(*marker).description(entry->header()), "");
    holler::require(copy && read_marker(*copy) == marker, "a marker reads back");
  }
  for (std::size_t batch = 0; batch < entry->batch_count(); ++batch) pass_on(*entry, batch);
  pass_on_control(*entry);
  return 0;
}
