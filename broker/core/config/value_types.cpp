#include "broker/core/config/value_types.h"

#include "broker/core/topic/topic.h"
#include "client/common/size.h"

namespace holler::core {
namespace {

template <class T>
std::optional<T> within(std::optional<T> value, T min, T max) {
  return value && *value >= min && *value <= max ? value : std::nullopt;
}

}  // namespace

ValueType<std::size_t> count_up_to(std::size_t max) {
  return {"N", "a number from 1 to " + std::to_string(max),
          [=](std::string_view text) { return within<std::size_t>(parse_number(text), 1, max); },
          [](std::size_t count) { return std::to_string(count); }};
}

ValueType<std::size_t> size_from(std::size_t min, std::size_t max) {
  return {
      "SIZE",
      max == SIZE_MAX ? "a size of " + format_size(min) + " or more, such as 256MiB"
                      : "a size from " + format_size(min) + " to " + format_size(max),
      [=](std::string_view text) { return within<std::size_t>(usage::parse_size(text), min, max); },
      format_size};
}

ValueType<Duration> time_from(Duration min) {
  ValueType<Duration> type = time_between(min, Duration::max());
  type.expected =
      std::string("a time") + (min.count() > 0 ? " above 0" : "") + " with its unit, such as 5s";
  return type;
}

ValueType<Duration> time_between(Duration min, Duration max) {
  return {"TIME", "a time from " + format_duration(min) + " to " + format_duration(max),
          [=](std::string_view text) { return within(parse_duration(text), min, max); },
          format_duration};
}

// Errors quote paths, so a PEM key that was given in place of its path must be refused here.
ValueType<std::filesystem::path> path_to(std::string_view placeholder, std::string_view what) {
  return {placeholder, "the path of a " + std::string(what) + ", written without ~",
          [](std::string_view text) {
            const bool is_path = !text.empty() && !text.starts_with('~') && is_printable(text) &&
                                 text.find("-----") == std::string_view::npos;
            return is_path ? std::optional(std::filesystem::path(text)) : std::nullopt;
          },
          [](const std::filesystem::path& path) { return path.string(); }};
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = in_lower_case(trim_blanks(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

ValueType<bool> on_or_off() {
  return {kSwitchPlaceholder, "true or false", parse_switch,
          [](bool on) { return on ? "true" : "false"; }};
}

ValueType<std::vector<std::string>> pattern_list() {
  return list_of<std::string>("patterns, such as metrics.#,room", [](std::string_view text) {
    return check_pattern(text) ? std::nullopt : std::optional(std::string(text));
  });
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return lower;
}

}  // namespace holler::core
