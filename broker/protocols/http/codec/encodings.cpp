#include "broker/protocols/http/codec/encodings.h"

#include <openssl/evp.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "client/common/percent.h"

namespace holler::http {
namespace {

// Returns what `transcode` does: the size that it wrote, or -1.
int run_base64(auto transcode, std::string_view in, std::string& out) {
  return transcode(reinterpret_cast<unsigned char*>(out.data()),
                   reinterpret_cast<const unsigned char*>(in.data()), static_cast<int>(in.size()));
}

}  // namespace

std::optional<std::string> from_base64(std::string_view text) {
  // OpenSSL would pass over blanks and dashes at the end, and take padding anywhere for zeros.
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  if (digits.find_first_of("= \t\r\n-") != std::string_view::npos ||
      text.size() > digits.size() + 2)
    return std::nullopt;
  std::string bytes(text.size(), '\0');
  const int size = run_base64(EVP_DecodeBlock, text, bytes);
  // OpenSSL turns the padding into zeros.
  const int padding = (text.ends_with('=') ? 1 : 0) + (text.ends_with("==") ? 1 : 0);
  if (size < padding) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(size - padding));
  return bytes;
}

std::optional<Fields> decode_query(std::string_view query) {
  std::string with_blanks(query);
  std::ranges::replace(with_blanks, '+', ' ');
  Fields parameters;
  for (std::string_view rest = with_blanks; !rest.empty();) {
    std::string_view pair = core::take_until(rest, '&');
    if (pair.empty()) continue;
    auto name = percent_decode(core::take_until(pair, '='));
    auto value = percent_decode(pair);
    if (!name || !value) return std::nullopt;
    parameters.push_back({std::move(*name), std::move(*value)});
  }
  return parameters;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(static_cast<std::size_t>(run_base64(EVP_EncodeBlock, bytes, text)));
  return text;
}

std::optional<Credentials> decode_basic(std::string_view authorization) {
  if (!core::equal_ignoring_case(core::take_until(authorization, ' '), "basic")) {
    return std::nullopt;
  }
  const std::string pair = from_base64(core::trim_blanks(authorization)).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return Credentials{pair.substr(0, colon), pair.substr(colon + 1)};
}

// A parser's own callback could count these, but makes it take quadratic time.
JsonShape measure_json(std::string_view text) {
  JsonShape shape;
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (byte == '\\') ++at;
      continue;
    }
    const bool opens = byte == '{' || byte == '[';
    if (byte == '}' || byte == ']') --depth;
    if (opens && ++depth > shape.depth) shape.depth = depth;
    if (opens || byte == ',') ++shape.values;
  }
  return shape;
}

}  // namespace holler::http
