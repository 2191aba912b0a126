#include "broker/core/topic/topic.h"

#include <algorithm>
#include <string>
#include <vector>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::core {
namespace {

Error bad_topic(std::string_view text, std::string_view why) {
  return {ErrorCode::kBadTopic, quote(text).append(" ").append(why)};
}

// Nearly every topic is dotted ASCII words, and this runs for each batch.
bool is_plain_ascii_topic(std::string_view topic) {
  char previous = '.';
  for (const char c : topic) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte <= '*' || byte >= 0x7F || (c == '.' && previous == '.')) return false;
    previous = c;
  }
  return previous != '.' && topic.size() <= kMaxTopicSize;
}

// The rules that topics and patterns share.
Refusal check_words(std::string_view text) {
  if (text.size() > kMaxTopicSize) {
    return Error{ErrorCode::kBadTopic, "a topic may have " + std::to_string(kMaxTopicSize) +
                                           " bytes, and this has " + std::to_string(text.size())};
  }
  if (text.empty() || text.starts_with('.') || text.ends_with('.') ||
      text.find("..") != std::string_view::npos) {
    return bad_topic(text, "has an empty word; join words with single dots, as in orders.new");
  }
  if (!is_printable(text)) return bad_topic(text, "has a control character or is not UTF-8");
  if (text.find(' ') != std::string_view::npos) {
    return bad_topic(text, "has a blank; join words with dots, as in orders.new");
  }
  return std::nullopt;
}

Refusal check_visible(std::string_view text) {
  // Beyond this the text is refused anyway, and may be a whole payload.
  text = text.substr(0, kMaxTopicSize);
  const auto invisible = unicode::find_invisible(text);
  if (!invisible) return std::nullopt;
  // What follows a space may be a payload, which no error repeats.
  if (invisible->is_space) text = text.substr(0, invisible->offset + invisible->size);
  return bad_topic(text, "has " + invisible->description() +
                             (invisible->is_space
                                  ? "; remove it, or type a plain blank if it should end the name"
                                  : "; remove it"));
}

// Rewrites the wildcards of shells and of other brokers: "news*" and "news.>".
std::string probably_meant(std::string_view pattern) {
  std::string meant;
  while (!pattern.empty()) {
    std::string_view word = take_until(pattern, '.');
    if (word == ">" || word == "**") word = "#";
    while (!word.empty()) {
      const std::string_view part =
          word.substr(0, std::max<std::size_t>(word.find_first_of("*#"), 1));
      meant.append(meant.empty() ? "" : ".").append(part);
      word.remove_prefix(part.size());
    }
  }
  return meant;
}

// A pattern's words, with each run of wildcards rewritten as all its * and then at most one #.
std::vector<std::string_view> in_normal_form(std::string_view pattern) {
  std::vector<std::string_view> words;
  while (!pattern.empty()) {
    const std::string_view word = take_until(pattern, '.');
    if (words.empty() || words.back() != "#" || !has_wildcard(word)) {
      words.push_back(word);
    } else if (word == "*") {
      words.insert(words.end() - 1, word);
    }
  }
  return words;
}

}  // namespace

Refusal check_topic(std::string_view topic) {
  if (is_plain_ascii_topic(topic)) return std::nullopt;
  if (auto refusal = check_visible(topic)) return refusal;
  return check_stored_topic(topic);
}

Refusal check_pattern(std::string_view pattern) {
  if (auto refusal = check_visible(pattern)) return refusal;
  return check_stored_pattern(pattern);
}

Refusal check_stored_topic(std::string_view topic) {
  if (is_plain_ascii_topic(topic)) return std::nullopt;
  if (auto refusal = check_words(topic)) return refusal;
  if (has_wildcard(topic)) return bad_topic(topic, "has a wildcard; those are for subscribing");
  return std::nullopt;
}

Refusal check_stored_pattern(std::string_view pattern) {
  if (auto refusal = check_words(pattern)) return refusal;
  if (is_internal(pattern)) return bad_topic(pattern, "begins with _, which is the broker's own");
  if (const std::string meant = probably_meant(pattern); meant != pattern) {
    return bad_topic(pattern, "is no pattern: * is one whole word and # any number; try " + meant);
  }
  return std::nullopt;
}

bool matches(std::string_view pattern, std::string_view topic) {
  return is_hidden_from_wildcards(topic) ? pattern == topic : words_match(pattern, topic);
}

bool words_match(std::string_view pattern, std::string_view topic) {
  // On a mismatch only the last # backtracks, which keeps this quadratic at worst.
  bool can_backtrack = false;
  std::string_view backtrack_pattern;
  std::string_view backtrack_topic;
  while (!pattern.empty() || !topic.empty()) {
    const std::string_view wanted = take_until(pattern, '.');
    if (wanted == "#") {
      can_backtrack = true;
      backtrack_pattern = pattern;
      backtrack_topic = topic;
      continue;
    }
    const std::string_view word = take_until(topic, '.');
    if (!word.empty() && (wanted == "*" || wanted == word)) continue;
    if (!can_backtrack || backtrack_topic.empty()) return false;
    take_until(backtrack_topic, '.');
    pattern = backtrack_pattern;
    topic = backtrack_topic;
  }
  return true;
}

bool covers(std::string_view wide, std::string_view narrow) {
  if (!has_wildcard(narrow)) return matches(wide, narrow);
  // Each # of `narrow` may stand for any number of words, so only a # of `wide` can take it.
  const std::vector<std::string_view> wanted =
      in_normal_form(narrow == "#" ? "*.#" : narrow);  // No topic is empty.
  // taken[i]: the words of `wide` so far can take the first i of `narrow`.
  std::vector<bool> taken(wanted.size() + 1);
  taken[0] = true;
  for (const std::string_view word : in_normal_form(wide)) {
    std::vector<bool> next(taken.size());
    next[0] = word == "#" && taken[0];
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      next[i + 1] = word == "#" ? taken[i + 1] || next[i]
                                : taken[i] && (word == "*" ? wanted[i] != "#" : word == wanted[i]);
    }
    taken = std::move(next);
  }
  return taken.back();
}

bool overlap(std::string_view a, std::string_view b) {
  if (!has_wildcard(a)) return matches(b, a);
  if (!has_wildcard(b)) return matches(a, b);
  // An empty word is appended to each, as an end marker.
  const auto words_of = [](std::string_view pattern) {
    std::vector<std::string_view> words;
    while (words.empty() || !words.back().empty()) words.push_back(take_until(pattern, '.'));
    return words;
  };
  const auto left = words_of(a);
  const auto right = words_of(b);
  // reached[i][j]: some words match the first i of the one and the first j of the other.
  std::vector reached(left.size() + 1, std::vector<bool>(right.size() + 1));
  reached[0][0] = true;
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (std::size_t j = 0; j < right.size(); ++j) {
      if (!reached[i][j]) continue;
      if (left[i] == "#" || right[j] == "#") {
        reached[i + 1][j] = reached[i][j + 1] = true;
      } else if (left[i] == right[j] || left[i] == "*" || right[j] == "*") {
        reached[i + 1][j + 1] = true;
      }
    }
  }
  return reached[left.size() - 1][right.size() - 1];
}

}  // namespace holler::core
