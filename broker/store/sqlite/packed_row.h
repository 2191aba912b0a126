#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace holler::sqlite {

// Small records stored end to end in one row, because a row costs several times as much as the
// bytes in it. `starts` has the offset of each record but the first, in two bytes, little-endian.
// They are offsets and not lengths, so that damage to one does not shift the records after it.
struct PackedRow {
  // With its row's header, this much fits in one page.
  static constexpr std::size_t kMaxBytes = 4030;

  std::string_view starts;
  std::string_view records;

  std::int64_t count() const { return std::ssize(starts) / 2 + 1; }

  std::string_view at(std::int64_t index) const {
    const std::size_t begin = start(index);
    return records.substr(begin, std::max(start(index + 1), begin) - begin);
  }

  // The size of the records from index `first` to `last`, in a row whose records have `total`
  // bytes. It needs only `starts`.
  std::size_t size_of(std::int64_t first, std::int64_t last, std::size_t total) const {
    const std::size_t end = start(last + 1, total);
    return end - std::min(start(first, total), end);
  }

 private:
  std::size_t start(std::int64_t index) const { return start(index, records.size()); }
  std::size_t start(std::int64_t index, std::size_t total) const {
    if (index == 0) return 0;
    if (index == count()) return total;
    const auto byte = [&](std::int64_t at) -> std::size_t {
      return static_cast<unsigned char>(starts[static_cast<std::size_t>(at)]);
    };
    return std::min(byte(2 * index - 2) | byte(2 * index - 1) << 8U, total);
  }
};

// Builds a PackedRow. The first record may have any size.
class PackedRowWriter {
 public:
  // A copy of `row` in which the records from index `first` to `last` are empty.
  static PackedRowWriter without(const PackedRow& row, std::int64_t first, std::int64_t last) {
    PackedRowWriter rest;
    for (std::int64_t index = 0; index < row.count(); ++index) {
      rest.add(index >= first && index <= last ? std::string_view() : row.at(index));
    }
    return rest;
  }

  bool empty() const { return empty_; }
  bool has_room(std::size_t bytes) const {
    return empty_ || starts_.size() + 2 + records_.size() + bytes <= PackedRow::kMaxBytes;
  }
  PackedRow row() const { return {starts_, records_}; }

  void add(std::string_view record) {
    if (!empty_) {
      starts_.push_back(static_cast<char>(records_.size()));
      starts_.push_back(static_cast<char>(records_.size() >> 8U));
    }
    empty_ = false;
    records_.append(record);
  }

  void clear() {
    starts_.clear();
    records_.clear();
    empty_ = true;
  }

 private:
  std::string starts_;
  std::string records_;
  bool empty_ = true;
};

}  // namespace holler::sqlite
