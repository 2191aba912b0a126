#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/sqlite/files/stamp.h"

// Reads SQLite's write-ahead log: a header, and then frames that each hold one page. A frame counts
// if it has the header's salts and a checksum that continues that of the frame before. See
// "Database File Format" in SQLite's documentation.
namespace holler::sqlite::wal {

constexpr std::size_t kHeaderSize = 32;
constexpr std::size_t kFrameHeaderSize = 24;

// Frames are counted from 0.
constexpr std::size_t frame_offset(std::size_t frame, std::size_t page_size) {
  return kHeaderSize + frame * (kFrameHeaderSize + page_size);
}

// Whether the frame is the last of a commit, and was written under this header.
bool ends_commit(std::string_view header, std::string_view frame_header);

struct Summary {
  // SQLite would stop reading before a commit that is known to have been synced.
  bool is_damaged = false;
  std::vector<Stamp> stamps;  // Of the commits that SQLite would read, in order.
  std::size_t page_size = 0;
  std::size_t stamp_offset = 0;  // Where the page with the stamp belongs in the main file.
};

// `read` returns `count` bytes, all within `size`.
using Reader = std::function<std::string(std::size_t offset, std::size_t count)>;
Summary scan(std::size_t size, const Reader& read);

}  // namespace holler::sqlite::wal
