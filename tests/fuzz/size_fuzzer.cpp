// Sizes in flags, variables and the file.

#include <cstdint>
#include <string_view>

#include "broker/core/text/units.h"
#include "client/common/size.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace holler;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto bytes = usage::parse_size(text)) {
    require(*bytes <= SIZE_MAX / 100, "a percentage of a size does not overflow");
    require(usage::parse_size(core::format_size(*bytes)) == bytes, "a size reads back the same");
  }
  return 0;
}
