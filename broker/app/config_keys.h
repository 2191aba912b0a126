#pragma once

#include <string>
#include <string_view>

// The keys that the file may have. Those in a table have its name and a dot before them.
namespace holler::app {

// In lower case, with underscores for hyphens.
std::string normal_key(std::string_view written);

bool is_table_name(std::string_view key);
bool is_known_key(std::string_view key);

// What the writer of an unknown key most likely meant. `table` is empty for the top of the file.
std::string advice_on_key(std::string_view table, std::string_view name);

}  // namespace holler::app
