#include <cstdint>

#include "broker/protocols/http/websocket.h"
#include "tests/fuzz/require.h"

namespace holler::http {
namespace {

constexpr std::size_t kLargestFrame = 300;

// The lines that were completed. How much of a broken message gets through depends on the cuts.
std::string lines_of(std::string_view wire, std::size_t step) {
  const auto websocket = make_websocket(kLargestFrame);
  core::BlockPool pool;
  std::string text;
  for (std::size_t at = 0; at < wire.size(); at += step) {
    text += websocket->unwrap(wire.substr(at, step));
  }
  require(text.size() <= wire.size(), "input does not grow");
  websocket->end_output();
  require(websocket->wrap({}, pool).size() <= std::size_t{2} * 127,
          "one pong and one close at most");
  require(!websocket->has_own_output(), "nothing follows the close");
  return text.substr(0, text.rfind('\n') + 1);
}

}  // namespace
}  // namespace holler::http

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using holler::http::lines_of;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  holler::require(lines_of(input, 1 + size % 7) == lines_of(input, size),
                  "cutting makes no difference");
  holler::http::websocket_accept(input);
  return 0;
}
