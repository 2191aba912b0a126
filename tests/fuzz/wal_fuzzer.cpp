#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/store/sqlite/files/wal.h"
#include "tests/fuzz/require.h"

namespace {

using holler::require;
namespace wal = holler::sqlite::wal;

constexpr std::size_t kPageSize = 512;

wal::Summary scan(std::string_view log) {
  return wal::scan(log.size(), [&](std::size_t offset, std::size_t count) {
    require(offset + count <= log.size(), "it reads within the file");
    return std::string(log.substr(offset, count));
  });
}

// Writes a log with true checksums, which no fuzzer would find.
class LogWriter {
 public:
  LogWriter() {
    for (const std::uint32_t word : {0x377f0683U, 3007000U, 512U, 0U, 1U, 2U}) put(word);
    add_to_sum(bytes);
    for (const std::uint32_t word : sum_) put(word);
  }

  void add_frame(std::uint32_t page_number, bool commits, std::string page) {
    page.resize(kPageSize);
    put(page_number);
    put(commits ? 9 : 0);
    add_to_sum(bytes.substr(bytes.size() - 8) + page);
    for (const std::uint32_t word : {1U, 2U, sum_[0], sum_[1]}) put(word);
    bytes += page;
  }

  std::string bytes;

 private:
  void put(std::uint32_t word) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
  }
  void add_to_sum(std::string_view words) {
    for (std::size_t at = 0; at < words.size(); at += 4) {
      const auto word = static_cast<std::uint32_t>(holler::sqlite::big_endian(words.substr(at, 4)));
      sum_.at(at / 4 % 2) += word + sum_.at(1 - at / 4 % 2);
    }
  }

  std::array<std::uint32_t, 2> sum_{};
};

}  // namespace

// The input as a log and as a page. Then two bytes of it choose one to damage, and each further 48
// are a frame: whether it ends a commit, and the start of its page.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  scan(input);
  std::string page(input);
  const auto stamp = holler::sqlite::stamp_in_page(page);
  holler::sqlite::make_stamp_unrelated(page);
  require(stamp.has_value() == (page != input), "only a stamp is changed");

  constexpr std::size_t kStride = 48;
  LogWriter log;
  std::uint32_t frames = 0;
  std::size_t last_commit_starts = 0;
  bool has_committed = true;
  for (std::size_t at = 2; at < size && frames < 6; at += kStride) {
    if (has_committed) last_commit_starts = log.bytes.size();
    has_committed = data[at] % 2 != 0;
    log.add_frame(++frames, has_committed, std::string(input.substr(at + 1, kStride - 1)));
  }
  const wal::Summary whole = scan(log.bytes);
  require(!whole.is_damaged, "a whole log is sound");
  if (frames == 0) return 0;

  const std::size_t place = holler::sqlite::big_endian(input.substr(0, 2)) % log.bytes.size();
  log.bytes[place] = static_cast<char>(log.bytes[place] ^ 1);
  const wal::Summary damaged = scan(log.bytes);
  require(damaged.stamps.size() <= whole.stamps.size(), "damage adds no commit");
  if (place >= last_commit_starts) require(!damaged.is_damaged, "the last commit may be torn");
  if (place + 2 * (kPageSize + wal::kFrameHeaderSize) < last_commit_starts ||
      place < wal::kHeaderSize) {
    require(damaged.is_damaged, "earlier damage is noticed");
  }
  return 0;
}
