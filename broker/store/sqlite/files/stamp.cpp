#include "broker/store/sqlite/files/stamp.h"

namespace holler::sqlite {
namespace {

// See "Database File Format" in SQLite's documentation. No other table has a single BLOB for a row,
// so no message can make a page look like this one.
constexpr std::string_view kLeafWithOneRow("\x0d\0\0\0\x01", 5);
constexpr std::size_t kFirstRowPointer = 8;
// The row's length, its rowid, the length of its header, and the type of a BLOB of this size.
constexpr std::string_view kStampRowHead = "\x1a\x01\x02\x3c";

// Empty unless the page holds a stamp.
std::string_view stamp_bytes(std::string_view page) {
  if (!page.starts_with(kLeafWithOneRow) || page.size() < kFirstRowPointer + 2) return {};
  const std::size_t row = big_endian(page.substr(kFirstRowPointer, 2));
  if (row + kStampRowHead.size() + Stamp::kSize > page.size()) return {};
  if (!page.substr(row).starts_with(kStampRowHead)) return {};
  return page.substr(row + kStampRowHead.size(), Stamp::kSize);
}

}  // namespace

std::string Stamp::encode() const {
  std::string bytes;
  for (const std::uint64_t number : {start, previous_start, commit}) {
    for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  }
  return bytes;
}

std::optional<Stamp> Stamp::decode(std::string_view bytes) {
  if (bytes.size() != kSize) return std::nullopt;
  return Stamp{big_endian(bytes.substr(0, 8)), big_endian(bytes.substr(8, 8)),
               big_endian(bytes.substr(16))};
}

std::optional<Stamp> stamp_in_page(std::string_view page) {
  return Stamp::decode(stamp_bytes(page));
}

void make_stamp_unrelated(std::span<char> page) {
  const std::string_view stamp = stamp_bytes({page.data(), page.size()});
  if (stamp.empty()) return;
  char& part_of_start = page[static_cast<std::size_t>(stamp.data() - page.data())];
  part_of_start = static_cast<char>(part_of_start + 1);
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace holler::sqlite
