#include "broker/store/sqlite/record.h"

#include <xxhash.h>

#include <cstring>

namespace holler::sqlite {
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

void put_number(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out.push_back(static_cast<char>(number | 0x80));
  out.push_back(static_cast<char>(number));
}

void put_bytes(std::string& out, std::string_view bytes) {
  put_number(out, bytes.size());
  out.append(bytes);
}

void put_content(std::string& out, const queue::Content& content) {
  put_bytes(out, content.topic);
  put_bytes(out, content.payload);
  put_bytes(out, content.headers);
  put_bytes(out, content.reply);
}

std::uint64_t FieldReader::number() {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    number |= (byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  failed_ = true;
  return 0;
}

std::string_view FieldReader::bytes() {
  const std::uint64_t size = number();
  if (size > rest_.size()) {
    failed_ = true;
    rest_ = {};
    return {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

queue::Content FieldReader::content() {
  return {std::string(bytes()), std::string(bytes()), std::string(bytes()), std::string(bytes())};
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

void pack(std::string& record, const queue::Content& content, std::uint64_t seed) {
  record.clear();
  put_content(record, content);
  seal(record, seed);
}

std::optional<queue::Content> unpack(std::string_view record, std::uint64_t seed) {
  const std::optional<std::string_view> body = unseal(record, seed);
  if (!body) return std::nullopt;
  FieldReader reader(*body);
  queue::Content content = reader.content();
  if (reader.failed() || !reader.at_end()) return std::nullopt;
  return content;
}

}  // namespace holler::sqlite
