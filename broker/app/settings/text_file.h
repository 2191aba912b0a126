#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace holler::app {

// What read_text_file() throws in each case.
struct FileErrors {
  std::string not_regular;
  std::string too_large;   // The size limit is appended.
  std::string unreadable;  // The reason is appended.
};

// Reads a regular file whole. A pipe is refused, because a reload could not read it again.
std::string read_text_file(const std::filesystem::path& path, std::size_t max_size,
                           const FileErrors& errors);

// The one line that the file holds, without padding. Throws an error message that starts with
// `name`. It repeats neither the content nor the path, which may be the secret itself, given by
// mistake.
std::string read_secret_file(const std::filesystem::path& path, const std::string& name);

}  // namespace holler::app
