#include "broker/store/queue_name.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::store {
namespace {

std::string percent(char c) { return fmt::format("%{:02X}", static_cast<unsigned char>(c)); }

}  // namespace

std::string shown_name(std::string_view name) {
  std::string shown;
  while (const auto invisible = unicode::find_invisible(name)) {
    shown += former_shown_name(name.substr(0, invisible->offset));
    for (const char c : name.substr(invisible->offset, invisible->size)) shown += percent(c);
    name.remove_prefix(invisible->offset + invisible->size);
  }
  return shown + former_shown_name(name);
}

std::string former_shown_name(std::string_view name) {
  std::string shown;
  while (!name.empty()) {
    const std::size_t size = name.front() == ' ' ? 0 : core::printable_character_size(name);
    size == 0 ? shown.append(percent(name.front())) : shown.append(name.substr(0, size));
    name.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return shown;
}

}  // namespace holler::store
