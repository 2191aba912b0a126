#pragma once

#include <string>
#include <string_view>

// A queue can be declared with any bytes for a name, but is stored, listed and logged under a
// printable word. These make that word, so they are part of the format on disk.
namespace holler::store {

// Blanks, and invisible or unprintable bytes, become %XX.
std::string shown_name(std::string_view name);
// The same with invisible characters left as they are, which is how version 0.1.0 stored a name.
std::string former_shown_name(std::string_view name);

}  // namespace holler::store
