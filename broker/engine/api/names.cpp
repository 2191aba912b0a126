#include "broker/engine/api/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"

namespace holler::engine {
namespace {

std::string percent(char c) { return fmt::format("%{:02X}", static_cast<unsigned char>(c)); }

// Empty ones included.
void for_each_word(std::string_view key, const auto& visit) {
  for (bool more = !key.empty(); more;) {
    more = key.find('.') != std::string_view::npos;
    visit(core::take_until(key, '.'));
  }
}

}  // namespace

std::string as_topic(std::string_view key) {
  if (key.empty()) return "_";
  if (!core::check_topic(key)) return std::string(key);
  std::string topic;
  for (const char c : key) {
    const bool ends_empty_word = c == '.' && (topic.empty() || topic.back() == '.');
    c > '*' && c <= '~' && !ends_empty_word ? topic += c : topic += percent(c);
  }
  topic.resize(std::min(topic.size(), core::kMaxTopicSize - 1));
  return topic.ends_with('.') ? topic + '_' : topic;
}

bool is_public_topic(std::string_view key) {
  return !key.empty() && !core::is_internal(key) && !core::check_topic(key);
}

void encode_routing_key(std::string_view key, bool is_pattern, std::string& encoded) {
  encoded = "=";
  for_each_word(key, [&](std::string_view word) {
    encoded.append(is_pattern && (word == "*" || word == "#") ? "." : ".=").append(word);
  });
}

std::string mask_invalid_words(std::string_view key) {
  std::string topic;
  for_each_word(key, [&](std::string_view word) {
    const bool is_invalid =
        word.empty() || core::has_wildcard(word) || (topic.empty() && core::is_internal(word));
    // No valid pattern has a blank, so only a wildcard matches one.
    topic.append(topic.empty() ? "" : ".").append(is_invalid ? " " : word);
  });
  return topic;
}

}  // namespace holler::engine
