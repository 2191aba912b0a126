#include "broker/app/settings/toml_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "broker/core/config/value_types.h"
#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::app {
namespace {

// toml++ recurses for each part of a dotted key, with no limit of its own.
constexpr std::size_t kMaxConfigLineSize = 8 * core::kKiB;

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1; --number) core::take_until(text, '\n');
  return core::take_until(text, '\n');
}

// toml++'s errors quote the input, which may be a secret. So its text only selects one of ours.
std::string_view advice_on_syntax(std::string_view description, std::string_view line) {
  if (line.substr(0, line.size() - 1).find('\r') != std::string_view::npos) {
    return "a line ends in CR alone; save the file with LF or CRLF line ends";
  }
  if (unicode::find_invisible(line.substr(line.starts_with("\uFEFF") ? 3 : 0))) {
    return "the line has a no-break or other special space; type a plain one in its place";
  }
  static constexpr auto kAdvice = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"utf-8", "this is not UTF-8; save the file as UTF-8"},
      {"cannot redefine",
       "this is already set above; keep one, and start each user with [[users]]"},
      {"escape sequence", "a backslash starts an escape here; double it, or use 'single quotes'"},
      {"string:", "the text has no closing quote, or has a control character"},
      {"parsing array", R"(write a list as ["one", "two"])"},
      {"parsing table header", "write a heading as [tls] or [[users]], on a line of its own"},
      {"parsing inline table", R"(write a table on one line as { key = "text", other = 1 })"},
      {"parsing comment", "the comment has a control character"},
      {"expected '='", "write a setting as key = value"},
      {"parsing root table", "write a setting as key = value, and start a comment with #"},
  });
  for (const auto& [sign, advice] : kAdvice) {
    if (description.find(sign) != std::string_view::npos) return advice;
  }
  return R"(put a value in straight quotes, as in key = "16MiB", unless it is a number, true or false)";
}

}  // namespace

std::string TomlEntry::text() const {
  if (const auto* text = value->as_string()) return std::string(core::trim_blanks(text->get()));
  if (const auto* number = value->as_integer()) return std::to_string(number->get());
  if (const auto* flag = value->as_boolean()) return flag->get() ? "true" : "false";
  return {};
}

toml::table TomlReader::parse(std::string_view text) const {
  std::string_view rest = text;
  for (std::size_t line = 1; !rest.empty(); ++line) {
    if (core::take_until(rest, '\n').size() <= kMaxConfigLineSize) continue;
    throw std::runtime_error(fmt::format("{}:{}: a line may have {}; a list can go on over several",
                                         name_, line, core::format_size(kMaxConfigLineSize)));
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse(error.source(),
           advice_on_syntax(error.description(), line_of(text, error.source().begin.line)));
  }
}

std::string TomlReader::place(const toml::source_region& source) const {
  return fmt::format("{}:{}", name_, source.begin.line);
}

void TomlReader::refuse(const toml::source_region& source, std::string_view why) const {
  throw std::runtime_error(fmt::format("{}: {}", place(source), why));
}

void TomlReader::refuse_value(const TomlEntry& entry, std::string_view expected) const {
  refuse(entry.value->source(), fmt::format("{} takes {}", entry.name, expected));
}

std::vector<TomlEntry> TomlReader::entries_of(const toml::table& table,
                                              const std::string& table_name) const {
  std::multimap<toml::source_position, std::pair<const toml::key*, const toml::node*>> in_order;
  for (const auto& [key, value] : table) {
    in_order.emplace(key.source().begin, std::pair(&key, &value));
  }

  std::vector<TomlEntry> entries;
  for (const auto& [position, pair] : in_order) {
    const auto& [written, value] = pair;
    const std::string name = normal_key(written->str());
    const std::string key = table_name.empty() ? name : fmt::format("{}.{}", table_name, name);
    if (name.find('.') != std::string::npos || !keys_.is_known(key)) {
      refuse(written->source(), fmt::format("unknown key {}; {}", core::quote(written->str()),
                                            keys_.advice(table_name, name)));
    }
    if (std::ranges::count(entries, name, &TomlEntry::name) > 0) {
      refuse(written->source(), name + " is already set above; keep one");
    }
    entries.push_back({name, key, value});
  }
  return entries;
}

std::vector<TomlEntry> TomlReader::entries_under(const TomlEntry& entry) const {
  const toml::table* table = entry.value->as_table();
  if (table == nullptr) {
    refuse(entry.value->source(),
           fmt::format("{0} is a table; write [{0}] on a line, and its keys below", entry.name));
  }
  return entries_of(*table, entry.name);
}

std::vector<const toml::table*> TomlReader::tables_in(const TomlEntry& entry,
                                                      std::string_view noun) const {
  const std::string advice = fmt::format(
      "start each {} with [[{}]], in double brackets, on a line of its own", noun, entry.name);
  const toml::array* items = entry.value->as_array();
  if (items == nullptr) refuse(entry.value->source(), advice);
  std::vector<const toml::table*> tables;
  for (const toml::node& item : *items) {
    if (!item.is_table()) refuse(item.source(), advice);
    tables.push_back(item.as_table());
  }
  return tables;
}

template <class T>
T TomlReader::read_value(const TomlEntry& entry, std::optional<T> (*parse_text)(std::string_view),
                         std::string_view expected) const {
  const std::optional<T> value = parse_text(entry.text());
  if (!value) refuse_value(entry, expected);
  return *value;
}

bool TomlReader::read_switch(const TomlEntry& entry) const {
  return read_value(entry, core::parse_switch, "true or false");
}

std::uint64_t TomlReader::read_number(const TomlEntry& entry) const {
  return read_value(entry, core::parse_number, "a whole number");
}

core::Duration TomlReader::read_time(const TomlEntry& entry) const {
  return read_value(entry, core::parse_duration, R"(a time with its unit, such as "30s")");
}

void TomlReader::refuse_repeat(std::string_view noun, const std::string& name,
                               const toml::source_region& source, const std::string& scope) {
  const auto [first, is_new] =
      first_lines_.emplace(std::tuple(noun, name, scope), source.begin.line);
  if (is_new) return;
  refuse(source, fmt::format("line {} has a {} {} too; merge them, or rename one", first->second,
                             noun, core::quote(name)));
}

std::vector<std::string> TomlReader::read_patterns(const TomlEntry& entry,
                                                   core::Refusal (*check)(std::string_view)) const {
  constexpr std::string_view kExpected = R"(a list of patterns, such as ["orders.#", "room"])";
  const toml::array* list = entry.value->as_array();
  if (list == nullptr) refuse_value(entry, kExpected);
  std::vector<std::string> patterns;
  for (const toml::node& item : *list) {
    if (!item.is_string()) refuse_value(entry, kExpected);
    patterns.push_back(TomlEntry{.value = &item}.text());
    if (const auto refusal = check(patterns.back())) {
      refuse(item.source(), fmt::format("in {}, {}", entry.name, refusal->text));
    }
  }
  return patterns;
}

std::vector<std::string> TomlReader::read_names(const TomlEntry& entry) const {
  constexpr std::string_view kExpected = R"(a name, or a list such as ["one", "two"])";
  if (entry.value->is_string()) return {entry.text()};
  const toml::array* list = entry.value->as_array();
  if (list == nullptr || list->empty()) refuse_value(entry, kExpected);
  std::vector<std::string> names;
  for (const toml::node& item : *list) {
    if (!item.is_string()) refuse_value(entry, kExpected);
    names.push_back(TomlEntry{.value = &item}.text());
  }
  return names;
}

}  // namespace holler::app
