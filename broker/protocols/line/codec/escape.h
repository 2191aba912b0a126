#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The two encodings that let any bytes travel on one line: backslashes for payloads, and percent
// signs for the values of attributes.
namespace holler::line {

std::size_t escaped_size(std::string_view payload);
// Writes escaped_size(payload) bytes, and returns their end.
char* write_escaped(std::string_view payload, char* out);
// The same, and also for bytes that are not UTF-8.
std::string escape_to_utf8(std::string_view payload);
// Whether it is plain, and UTF-8 too.
bool is_plain_utf8(std::string_view payload);
// Replaces `payload`. False if a backslash starts no known escape.
bool unescape(std::string_view text, std::string& payload);

std::size_t percent_encoded_size(std::string_view value);
char* write_percent_encoded(std::string_view value, char* out);

}  // namespace holler::line
