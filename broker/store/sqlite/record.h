#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/packing.h"

// How messages are laid out in a BLOB. All of this is part of the format on disk.
namespace holler::sqlite {

// XXH3, 64 bits.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

using store::FieldReader;
using store::put_bytes;
using store::put_number;

// Appends the checksum of `record`. The seed, such as the number of its row, ties it to its place.
void seal(std::string& record, std::uint64_t seed);
// What was sealed, or nothing if it has changed.
std::optional<std::string_view> unseal(std::string_view record, std::uint64_t seed);

// A record that holds one message and nothing else. pack() replaces what `record` held.
void pack(std::string& record, const core::OwnedMessage& content, std::uint64_t seed);
std::optional<core::OwnedMessage> unpack(std::string_view record, std::uint64_t seed);

}  // namespace holler::sqlite
