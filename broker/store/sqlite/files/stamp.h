#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace holler::sqlite {

// Names one commit of one store. Each commit writes its stamp to the table `last_commit`, so the
// stamp that a file holds says which store it is, and how recent.
struct Stamp {
  static constexpr std::size_t kSize = 24;

  std::uint64_t start = 0;           // Chosen at random each time that the store is opened.
  std::uint64_t previous_start = 0;  // The `start` of the commit before.
  std::uint64_t commit = 0;          // 0 is the commit that made the table.

  bool operator==(const Stamp&) const = default;
  bool follows(const Stamp& other) const {
    return previous_start == other.start && commit == other.commit + 1;
  }
  // Whether a store at this stamp is known to have the commit `other`.
  bool includes(const Stamp& other) const {
    return (start == other.start && commit >= other.commit) || follows(other);
  }

  std::string encode() const;
  static std::optional<Stamp> decode(std::string_view bytes);
};

// The stamp, if this page of a SQLite file is the table `last_commit`.
std::optional<Stamp> stamp_in_page(std::string_view page);
// If the page has a stamp, changes it to that of an unrelated store, so that a backup matches no
// write-ahead log of its source.
void make_stamp_unrelated(std::span<char> page);

// Decodes a big-endian number of up to eight bytes.
std::uint64_t big_endian(std::string_view bytes);

}  // namespace holler::sqlite
