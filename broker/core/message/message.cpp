#include "broker/core/message/message.h"

#include "broker/core/limits.h"
#include "broker/core/text/text.h"

namespace holler::core {
namespace {

// One byte for the size of the name and two for that of the value.
constexpr std::size_t kSizeBytes = 3;

bool is_header_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameSize && is_printable(name);
}

}  // namespace

Refusal append_header(std::string& headers, Header header) {
  const auto [name, value] = header;
  if (!is_header_name(name)) {
    return Error{ErrorCode::kSyntax, "a header's name is 1 to 255 bytes of printable UTF-8"};
  }
  if (headers.size() + kSizeBytes + name.size() + value.size() > kMaxHeadersSize) {
    return Error{ErrorCode::kTooLong,
                 "the headers of a message may have " + format_size(kMaxHeadersSize) + " in all"};
  }
  headers.append({static_cast<char>(name.size()), static_cast<char>(value.size() / 256),
                  static_cast<char>(value.size() % 256)});
  headers.append(name).append(value);
  return std::nullopt;
}

bool are_headers(std::string_view bytes) {
  if (bytes.size() > kMaxHeadersSize) return false;
  while (bytes.size() >= kSizeBytes) {
    const auto byte = [&](std::size_t at) -> std::size_t {
      return static_cast<unsigned char>(bytes[at]);
    };
    if (kSizeBytes + byte(0) + byte(1) * 256 + byte(2) > bytes.size()) return false;
    if (!is_header_name(take_header(bytes).name)) return false;
  }
  return bytes.empty();
}

Header take_header(std::string_view& headers) {
  const auto byte = [&](std::size_t at) -> std::size_t {
    return static_cast<unsigned char>(headers[at]);
  };
  const std::string_view name = headers.substr(kSizeBytes, byte(0));
  const std::string_view value = headers.substr(kSizeBytes + name.size(), byte(1) * 256 + byte(2));
  headers.remove_prefix(kSizeBytes + name.size() + value.size());
  return {name, value};
}

}  // namespace holler::core
