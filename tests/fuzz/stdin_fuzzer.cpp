// The command's reading of standard input, and its escaping of what it prints.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "client/cli/input/line_splitter.h"
#include "client/cli/output/text.h"
#include "tests/fuzz/require.h"

namespace holler::cli {
namespace {

constexpr std::size_t kLimit = 32;

// The lines, and then any error.
std::vector<std::string> split(std::string_view input, std::size_t piece) {
  std::vector<std::string> lines;
  LineSplitter splitter(kLimit, [&](std::string_view line) {
    require(line.size() <= kLimit, "a line is within the limit");
    lines.emplace_back(line);
  });
  try {
    for (std::size_t at = 0; at < input.size(); at += piece) splitter.feed(input.substr(at, piece));
    splitter.finish();
  } catch (const BadLine& error) {
    lines.emplace_back(error.what());
  }
  return lines;
}

void check(std::string_view input) {
  require(split(input, 1) == split(input, input.size()), "lines do not depend on the reads");
  const std::string text = printable(input);
  const auto is_control = [](unsigned char byte) {
    return (byte < ' ' && byte != '\t') || byte == 0x7F;
  };
  require(is_utf8(text) && std::ranges::none_of(text, is_control), "printed bytes are text");
}

}  // namespace
}  // namespace holler::cli

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  holler::cli::use_utf8();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  holler::cli::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
