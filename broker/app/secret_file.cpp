#include "broker/app/secret_file.h"

#include <fmt/format.h>

#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "client/common/variables.h"

namespace holler::app {

std::string read_secret_file(const std::filesystem::path& path, const std::string& name) {
  constexpr std::size_t kLargest = 8 * core::kKiB;
  const auto unusable = [&](std::string_view why) {
    return std::runtime_error(fmt::format("{} names a file that {}", name, why));
  };
  // This fails for a pipe, which a reload could not read again.
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) throw unusable("is not a regular one");
  if (error) throw unusable("cannot be read: " + error.message());
  if (size > kLargest) throw unusable("is over " + core::format_size(kLargest));
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw unusable("cannot be read: " + std::generic_category().message(errno));

  std::string text(kLargest, '\0');
  stream.read(text.data(), std::ssize(text));
  text.resize(static_cast<std::size_t>(stream.gcount()));
  const std::string_view line = usage::without_padding(text);
  if (line.empty()) throw unusable("is empty");
  if (!core::is_printable(line)) throw unusable("is not one line of UTF-8");
  return std::string(line);
}

}  // namespace holler::app
