#include "broker/protocols/http/console/assets.h"

#include "broker/protocols/http/console/embedded_files.h"

namespace holler::http {
namespace {

std::string_view file_name_at(std::string_view path) {
  constexpr std::string_view kFolder = "/console/";
  if (path == "/") return "index.html";
  if (path == "/openapi.yaml") return path.substr(1);
  return path.starts_with(kFolder) ? path.substr(kFolder.size()) : std::string_view();
}

std::string_view content_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  if (name.ends_with(".yaml")) return "application/yaml";
  return "application/octet-stream";
}

}  // namespace

std::optional<Asset> find_asset(std::string_view path) {
  const std::string_view name = file_name_at(path);
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.name == name) return Asset{content_type_of(name), file.body};
  }
  return std::nullopt;
}

}  // namespace holler::http
