#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/engine/api/commands.h"

// A receipt as clients see it: three hexadecimal numbers, joined by dashes.
namespace holler::http {

std::string encode_receipt(const engine::Receipt& receipt);
std::optional<engine::Receipt> decode_receipt(std::string_view text);

}  // namespace holler::http
