#include "broker/store/sqlite/files/wal.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

namespace holler::sqlite::wal {
namespace {

constexpr std::uint64_t kMagic = 0x377f0682;  // Plus one if checksums read words as big-endian.
constexpr std::uint64_t kVersion = 3007000;

using Sum = std::array<std::uint32_t, 2>;

std::uint32_t word(std::string_view bytes, std::size_t index) {
  return static_cast<std::uint32_t>(big_endian(bytes.substr(4 * index, 4)));
}

// Either kind of header ends in its checksum, after the salts.
Sum stored_sum(std::string_view head) {
  return {word(head, head.size() / 4 - 2), word(head, head.size() / 4 - 1)};
}
std::string_view salts(std::string_view head) { return head.substr(head.size() - 16, 8); }

Sum add_to_sum(Sum sum, std::string_view bytes, std::endian order) {
  for (; !bytes.empty(); bytes.remove_prefix(sizeof(Sum))) {
    Sum words;
    std::memcpy(words.data(), bytes.data(), sizeof(Sum));
    if (order != std::endian::native) {
      words = {__builtin_bswap32(words[0]), __builtin_bswap32(words[1])};
    }
    sum[0] += words[0] + sum[1];
    sum[1] += words[1] + sum[0];
  }
  return sum;
}

std::endian order_of(std::string_view header) {
  return word(header, 0) == kMagic ? std::endian::little : std::endian::big;
}

bool passes_integrity_check(std::string_view header) {
  const std::uint32_t page_size = word(header, 2);
  return (word(header, 0) & ~1U) == kMagic && word(header, 1) == kVersion &&
         std::has_single_bit(page_size) && page_size >= 512 && page_size <= 65536 &&
         add_to_sum({}, header.substr(0, 24), order_of(header)) == stored_sum(header);
}

// `before` is the header of the frame before, or else of the log.
bool continues(std::string_view before, std::string_view head, std::string_view page,
               std::endian order) {
  const Sum sum = add_to_sum(stored_sum(before), head.substr(0, 8), order);
  return word(head, 0) != 0 && add_to_sum(sum, page, order) == stored_sum(head);
}

}  // namespace

bool ends_commit(std::string_view header, std::string_view frame_header) {
  return salts(frame_header) == salts(header) && word(frame_header, 1) != 0;
}

Summary scan(std::size_t size, const Reader& read) {
  if (size < kHeaderSize) return {};
  const std::string header = read(0, kHeaderSize);
  // The log is new, or its store was closed.
  if (header.find_first_not_of('\0') == std::string::npos) return {};
  if (!passes_integrity_check(header)) return {.is_damaged = true};

  Summary summary{.page_size = word(header, 2)};
  std::optional<Stamp> uncommitted;
  bool is_past_end = false;
  std::string before = header;
  // Trust only frames with a valid checksum: a torn one may start with an older frame's bytes.
  bool follows_commit = false;
  for (std::size_t frame = 0; frame_offset(frame + 1, summary.page_size) <= size; ++frame) {
    const std::size_t offset = frame_offset(frame, summary.page_size);
    std::string head = read(offset, kFrameHeaderSize);
    // The file is reused, and frames with other salts are left from an earlier use.
    const std::string page =
        salts(head) == salts(header) ? read(offset + kFrameHeaderSize, summary.page_size) : "";
    const bool is_whole = !page.empty() && continues(before, head, page, order_of(header));
    if (!is_whole) {
      is_past_end = true;
    } else if (is_past_end) {
      // A power cut can tear only the last commit, because nothing is appended to one until it is
      // synced. The exception is its own last frame, which SQLite may repeat to fill a sector.
      summary.is_damaged |= follows_commit && !before.starts_with(head.substr(0, 8));
    } else {
      if (const auto stamp = stamp_in_page(page)) {
        uncommitted = stamp;
        summary.stamp_offset = (word(head, 0) - 1) * summary.page_size;
      }
      if (uncommitted && ends_commit(header, head)) {
        summary.stamps.push_back(*std::exchange(uncommitted, std::nullopt));
      }
    }
    follows_commit = is_whole && ends_commit(header, head);
    before = std::move(head);
  }
  return summary;
}

}  // namespace holler::sqlite::wal
