#pragma once

#include <string>
#include <string_view>

namespace holler::cli {

// Call first, before there are threads: messages are UTF-8 whatever the user's locale is.
void use_utf8();

bool is_utf8(std::string_view bytes);
// One line that a terminal shows as text. Controls other than tab, and bytes that are not UTF-8,
// become \n, \r or \xNN.
std::string printable(std::string_view bytes);
// Bytes that are not UTF-8 stay as they are.
std::string in_lower_case(std::string_view text);
std::string base64(std::string_view bytes);

}  // namespace holler::cli
