#pragma once

#include <span>
#include <string_view>

namespace holler::http {

struct EmbeddedFile {
  std::string_view name;  // Without its folder.
  std::string_view body;
};

// Defined in the file that embed.cmake writes.
std::span<const EmbeddedFile> embedded_files();

}  // namespace holler::http
