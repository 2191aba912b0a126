#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/packing.h"

// A record is some bytes followed by their checksum. All of this is part of the stores' formats.
namespace holler::store {

// XXH3, 64 bits.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

// Appends the checksum of `record`. The seed, such as the number of its row, ties it to its place.
void seal(std::string& record, std::uint64_t seed);
// The bytes that were sealed, or nothing if they fail the checksum.
std::optional<std::string_view> unseal(std::string_view record, std::uint64_t seed);

// The seed for a value that is stored under a key, so that its checksum covers the key too.
inline std::uint64_t key_seed(NamespaceId namespace_id, std::string_view key) {
  return checksum(key, static_cast<std::uint64_t>(namespace_id));
}

// A record that holds one message and nothing else. pack() replaces what `record` held.
void pack(std::string& record, const OwnedMessage& message, std::uint64_t seed);
std::optional<OwnedMessage> unpack(std::string_view record, std::uint64_t seed);

}  // namespace holler::store
