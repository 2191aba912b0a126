#include "broker/protocols/http/codec/receipt.h"

#include <fmt/format.h>

#include <charconv>

#include "broker/core/text/text.h"

namespace holler::http {

std::string encode_receipt(const engine::Receipt& receipt) {
  return fmt::format("{:x}-{:x}-{:x}", receipt.broker, receipt.client, receipt.delivery);
}

std::optional<engine::Receipt> decode_receipt(std::string_view text) {
  text = core::trim_blanks(text);
  engine::Receipt receipt;
  std::string_view rest = text;
  for (std::uint64_t* number : {&receipt.broker, &receipt.client, &receipt.delivery}) {
    const std::string_view digits = core::take_until(rest, '-');
    std::from_chars(digits.data(), digits.data() + digits.size(), *number, 16);
  }
  if (!core::equal_ignoring_case(encode_receipt(receipt), text)) return std::nullopt;
  return receipt;
}

}  // namespace holler::http
