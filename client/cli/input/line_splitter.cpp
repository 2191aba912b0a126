#include "client/cli/input/line_splitter.h"

#include <fmt/format.h>

namespace holler::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";

std::string_view without_cr(std::string_view line) {
  return line.ends_with('\r') ? line.substr(0, line.size() - 1) : line;
}

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    unfinished_ += bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
    emit(without_cr(without_bom(unfinished_)));
  }
  unfinished_ += bytes;
  // Anything shorter may yet turn out to be a byte-order mark.
  if (unfinished_.size() > kUtf8Bom.size()) {
    check_size(without_cr(without_bom(unfinished_)).size());
  }
}

void LineSplitter::finish() {
  if (const std::string_view line = without_bom(unfinished_); !line.empty()) emit(line);
}

std::string_view LineSplitter::without_bom(std::string_view line) const {
  if (line_number_ > 1) return line;
  for (const std::string_view mark : {"\xFF\xFE"sv, "\xFE\xFF"sv, "\0\0\xFE\xFF"sv}) {
    if (!line.starts_with(mark)) continue;
    throw BadLine(
        "the input is UTF-16 or UTF-32; convert it, as with `iconv -f UTF-16 -t UTF-8`, or send it "
        "whole with --file -");
  }
  return line.starts_with(kUtf8Bom) ? line.substr(kUtf8Bom.size()) : line;
}

void LineSplitter::check_size(std::size_t size) const {
  if (size <= limit_) return;
  throw BadLine(fmt::format(
      "line {} is over the broker's limit of {} bytes; split it, or raise hollerd's --max-payload",
      line_number_, limit_));
}

void LineSplitter::emit(std::string_view line) {
  check_size(line.size());
  on_line_(line);
  unfinished_.clear();
  ++line_number_;
}

}  // namespace holler::cli
