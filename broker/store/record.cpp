#include "broker/store/record.h"

#include <xxhash.h>

#include <cstring>

namespace holler::store {
namespace {

XXH64_canonical_t big_endian_checksum(std::string_view bytes, std::uint64_t seed) {
  XXH64_canonical_t sum;
  XXH64_canonicalFromHash(&sum, checksum(bytes, seed));
  return sum;
}

}  // namespace

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void seal(std::string& record, std::uint64_t seed) {
  const XXH64_canonical_t sum = big_endian_checksum(record, seed);
  record.append(reinterpret_cast<const char*>(sum.digest), sizeof sum);
}

std::optional<std::string_view> unseal(std::string_view record, std::uint64_t seed) {
  if (record.size() < sizeof(XXH64_canonical_t)) return std::nullopt;
  const std::string_view body = record.substr(0, record.size() - sizeof(XXH64_canonical_t));
  const XXH64_canonical_t sum = big_endian_checksum(body, seed);
  if (std::memcmp(sum.digest, record.data() + body.size(), sizeof sum) != 0) return std::nullopt;
  return body;
}

void pack(std::string& record, const OwnedMessage& message, std::uint64_t seed) {
  record.clear();
  put_tagged_message(record, message);
  seal(record, seed);
}

std::optional<OwnedMessage> unpack(std::string_view record, std::uint64_t seed) {
  const std::optional<std::string_view> body = unseal(record, seed);
  if (!body) return std::nullopt;
  FieldReader reader(*body);
  OwnedMessage message = reader.message();
  if (reader.failed() || !reader.at_end()) return std::nullopt;
  return message;
}

}  // namespace holler::store
