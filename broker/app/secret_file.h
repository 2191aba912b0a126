#pragma once

#include <filesystem>
#include <string>

namespace holler::app {

// The one line that the file holds, without padding. Throws a sentence that starts with `name`. It
// repeats neither the content nor the path, which may be the secret itself, given by mistake.
std::string read_secret_file(const std::filesystem::path& path, const std::string& name);

}  // namespace holler::app
