#include "broker/app/settings/text_file.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "client/common/variables.h"

namespace holler::app {
namespace {

constexpr std::size_t kMaxSecretSize = 8 * core::kKiB;

}  // namespace

std::string read_text_file(const std::filesystem::path& path, std::size_t max_size,
                           const FileErrors& errors) {
  std::error_code error;
  const std::size_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) throw std::runtime_error(errors.not_regular);
  if (error) throw std::runtime_error(errors.unreadable + error.message());
  if (size > max_size) throw std::runtime_error(errors.too_large + core::format_size(max_size));

  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw std::runtime_error(errors.unreadable + std::generic_category().message(errno));
  // Files of virtual file systems may report a size of 0.
  std::string text(size == 0 ? std::min(max_size, kMaxSecretSize) : size, '\0');
  stream.read(text.data(), std::ssize(text));
  text.resize(static_cast<std::size_t>(stream.gcount()));
  if (text.size() < size) {
    throw std::runtime_error(errors.unreadable + "it changed while it was read");
  }
  return text;
}

std::string read_secret_file(const std::filesystem::path& path, const std::string& name) {
  const std::string prefix = name + " names a file that ";
  const std::string text = read_text_file(path, kMaxSecretSize,
                                          {.not_regular = prefix + "is not a regular one",
                                           .too_large = prefix + "is over ",
                                           .unreadable = prefix + "cannot be read: "});
  const std::string_view line = usage::without_padding(text);
  if (line.empty()) throw std::runtime_error(prefix + "is empty");
  if (!core::is_printable(line)) throw std::runtime_error(prefix + "is not one line of UTF-8");
  return std::string(line);
}

}  // namespace holler::app
