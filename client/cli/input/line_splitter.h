#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace holler::cli {

// The input cannot be split into lines. The lines before the bad one were emitted.
struct BadLine : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Cuts a stream into lines, without their LF or CR LF, and without a UTF-8 byte-order mark at the
// very start. Throws BadLine on a line of more than `limit` bytes, and on UTF-16 or UTF-32.
class LineSplitter {
 public:
  LineSplitter(std::size_t limit, std::function<void(std::string_view)> on_line)
      : limit_(limit), on_line_(std::move(on_line)) {}

  void feed(std::string_view bytes);
  // Emits a last line that has no ending.
  void finish();

 private:
  std::string_view without_bom(std::string_view line) const;
  void check_size(std::size_t size) const;
  void emit(std::string_view line);

  std::size_t limit_;
  std::function<void(std::string_view)> on_line_;
  std::string unfinished_;
  std::uint64_t line_number_ = 1;
};

}  // namespace holler::cli
