#include <cstdint>
#include <string>

#include "broker/engine/catalog/queue_settings.h"
#include "broker/engine/exchanges/definitions.h"
#include "broker/store/legacy_queues.h"
#include "broker/store/record.h"
#include "broker/store/sqlite/packed_row.h"
#include "broker/store/store.h"
#include "tests/fuzz/require.h"

namespace {

void check_definition(const holler::engine::Definition& stored, const auto& read) {
  holler::engine::Definition written;
  try {
    const auto item = read(stored);
    if (!item) return;
    written = definition_of(*item);
  } catch (const holler::engine::StoreError&) {
    return;
  }
  const auto again = read(written);
  holler::require(again && definition_of(*again) == written, "a definition reads back");
}

// `read` returns encoded settings, or throws.
void check_settings(const auto& read) {
  using holler::engine::decode_settings;
  std::string written;
  try {
    written = encode(decode_settings(read()));
  } catch (const holler::store::StoreError&) {
    return;
  }
  holler::require(encode(decode_settings(written)) == written, "a queue's settings read back");
}

}  // namespace

// A row as damage may leave it: the first byte says how much of the rest is offsets.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler::sqlite;
  using namespace holler::store;
  using holler::require;
  if (size == 0) return 0;
  const std::string_view row(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string_view starts = row.substr(0, data[0] % 32);
  const PackedRow packed{starts, row.substr(starts.size())};

  PackedRowWriter copy;
  for (std::int64_t index = 0; index < packed.count(); ++index) {
    copy.add(packed.at(index));
    require(copy.row().at(index) == packed.at(index), "a copy has the same records");

    // The same bytes as a key and as a value, for each kind of definition.
    const std::string bytes(packed.at(index));
    check_definition({'b' + bytes, "\1"}, holler::engine::read_binding);
    check_definition({"e", bytes}, holler::engine::read_exchange);
    check_settings([&] { return std::string(bytes); });
    check_settings([&] {
      LegacyQueues queues;
      queues.add_definition("qname", bytes);
      return queues.settings_of({"name"});
    });

    // With a true checksum, so that the fields are read.
    std::string record(packed.at(index));
    seal(record, 1);
    if (const auto content = unpack(record, 1)) {
      pack(record, *content, 2);
      require(unpack(record, 2) == content, "a message reads back");
    }
  }
  return 0;
}
