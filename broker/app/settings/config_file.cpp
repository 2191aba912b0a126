#include "broker/app/settings/config_file.h"

// Some malformed files trip toml++'s assertions. Without them, it rejects those files correctly.
#define TOML_ASSERT(condition) static_assert(true)

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "broker/app/settings/config_keys.h"
#include "broker/app/settings/text_file.h"
#include "broker/auth/password.h"
#include "broker/core/config/value_types.h"
#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/validation.h"
#include "client/common/invisible.h"

namespace holler::app {
namespace {

constexpr std::size_t kMaxConfigSize = 16 * core::kMiB;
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

// A number or a boolean becomes the text that its flag would take.
std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return std::string(core::trim_blanks(text->get()));
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  return std::nullopt;
}

class ConfigReader {
 public:
  ConfigReader(std::string name, const std::vector<core::Setting>& table)
      : name_(std::move(name)), table_(table), keys_(table) {}

  ConfigFile read(std::string_view text) {
    std::string_view rest = text;
    for (std::size_t line = 1; !rest.empty(); ++line) {
      if (core::take_until(rest, '\n').size() <= kMaxConfigLineSize) continue;
      throw std::runtime_error(
          fmt::format("{}:{}: a line may have {}; a list can go on over several", name_, line,
                      core::format_size(kMaxConfigLineSize)));
    }
    toml::table root;
    try {
      root = toml::parse(text);
    } catch (const toml::parse_error& error) {
      refuse(error.source(),
             advice_on_syntax(error.description(), line_of(text, error.source().begin.line)));
    }
    for (const Entry& entry : entries_of(root, "")) read_top_level(entry);
    return std::move(file_);
  }

 private:
  struct Entry {
    std::string name;
    std::string key;  // With its table.
    const toml::node* value;
  };

  std::string place(const toml::source_region& source) const {
    return fmt::format("{}:{}", name_, source.begin.line);
  }

  [[noreturn]] void refuse(const toml::source_region& source, std::string_view why) const {
    throw std::runtime_error(fmt::format("{}: {}", place(source), why));
  }

  [[noreturn]] void refuse_value(const Entry& entry, std::string_view expected) const {
    refuse(entry.value->source(), fmt::format("{} takes {}", entry.name, expected));
  }

  // In the order of the file, all known, and none twice.
  std::vector<Entry> entries_of(const toml::table& table, const std::string& table_name) const {
    std::multimap<toml::source_position, std::pair<const toml::key*, const toml::node*>> in_order;
    for (const auto& [key, value] : table) {
      in_order.emplace(key.source().begin, std::pair(&key, &value));
    }

    std::vector<Entry> entries;
    for (const auto& [position, pair] : in_order) {
      const auto& [written, value] = pair;
      const std::string name = normal_key(written->str());
      const std::string key = table_name.empty() ? name : fmt::format("{}.{}", table_name, name);
      if (name.find('.') != std::string::npos || !keys_.is_known(key)) {
        refuse(written->source(), fmt::format("unknown key {}; {}", core::quote(written->str()),
                                              keys_.advice(table_name, name)));
      }
      if (std::ranges::count(entries, name, &Entry::name) > 0) {
        refuse(written->source(), name + " is already set above; keep one");
      }
      entries.push_back({name, key, value});
    }
    return entries;
  }

  std::vector<Entry> entries_under(const Entry& entry) const {
    const toml::table* table = entry.value->as_table();
    if (table == nullptr) {
      refuse(entry.value->source(),
             fmt::format("{0} is a table; write [{0}] on a line, and its keys below", entry.name));
    }
    return entries_of(*table, entry.name);
  }

  void read_top_level(const Entry& entry) {
    if (entry.name == "users") {
      for (const toml::table* user : tables_in(entry, "user")) read_user(*user);
    } else if (entry.name == "queues") {
      for (const toml::table* queue : tables_in(entry, "queue")) read_queue(*queue);
    } else if (entry.name == "history") {
      for (const toml::table* rule : tables_in(entry, "rule")) read_history(*rule);
    } else if (entry.name == "anonymous") {
      core::Rights& rights = file_.access.anonymous.emplace();
      for (const Entry& right : entries_under(entry)) read_right(right, rights);
    } else if (keys_.is_table(entry.name)) {
      for (const Entry& inner : entries_under(entry)) read_setting(inner);
    } else {
      read_setting(entry);
    }
  }

  void read_setting(const Entry& entry) {
    const core::Setting& setting = *std::ranges::find(table_, entry.key, &core::Setting::key);
    std::optional<std::string> text = scalar_text(*entry.value);
    if (setting.placeholder == core::kListPlaceholder && entry.value->is_array()) {
      text.emplace();
      for (const toml::node& item : *entry.value->as_array()) {
        if (!item.is_string()) refuse_value(entry, setting.expected);
        text->append(text->empty() ? "" : ",").append(*scalar_text(item));
      }
    }
    if (!text || (entry.value->is_boolean() && setting.placeholder != core::kSwitchPlaceholder)) {
      refuse_value(entry, setting.expected);
    }
    file_.settings.push_back({entry.key, *text, place(entry.value->source())});
  }

  std::vector<const toml::table*> tables_in(const Entry& entry, std::string_view noun) const {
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
  T read_value(const Entry& entry, std::optional<T> (*parse)(std::string_view),
               std::string_view expected) const {
    const std::optional<T> value = parse(scalar_text(*entry.value).value_or(""));
    if (!value) refuse_value(entry, expected);
    return *value;
  }
  bool read_switch(const Entry& entry) const {
    return read_value(entry, core::parse_switch, "true or false");
  }
  std::uint64_t read_number(const Entry& entry) const {
    return read_value(entry, core::parse_number, "a whole number");
  }
  core::Duration read_time(const Entry& entry) const {
    return read_value(entry, core::parse_duration, R"(a time with its unit, such as "30s")");
  }

  void read_queue(const toml::table& table) {
    DeclaredQueue queue;
    engine::ChangeQueue& settings = queue.settings;
    for (const Entry& entry : entries_of(table, "queues")) {
      if (entry.name == "name") settings.name = scalar_text(*entry.value).value_or("");
      if (entry.name == "patterns") queue.patterns = read_patterns(entry);
      if (entry.name == "attempts") settings.attempts = read_number(entry);
      if (entry.name == "backoff") settings.backoff = read_time(entry);
      if (entry.name == "deadline") settings.deadline = read_time(entry);
      if (entry.name == "max") settings.max = read_number(entry);
      if (entry.name == "ttl") settings.ttl = read_time(entry);
      if (entry.name == "memory") queue.memory = read_switch(entry);
    }
    if (settings.name.empty())
      refuse(table.source(), R"(this queue has no name; add name = "...")");
    if (queue.patterns.empty()) {
      refuse(table.source(), R"(this queue takes no topic; add patterns = ["..."])");
    }
    file_.declared.push_back({place(table.source())});
    if (const auto refusal = add_steps(queue, file_.declared.back())) {
      refuse(table.source(), refusal->text);
    }
    refuse_repeat("queue", settings.name, table.source());
  }

  void read_history(const toml::table& table) {
    engine::Keep keep;
    for (const Entry& entry : entries_of(table, "history")) {
      if (entry.name == "pattern") keep.pattern = scalar_text(*entry.value).value_or("");
      if (entry.name == "count") keep.count = read_number(entry);
      if (entry.name == "age") keep.age = read_time(entry);
    }
    if (keep.pattern.empty())
      refuse(table.source(), R"(this rule has no pattern; add pattern = "...")");
    if (const auto refusal = engine::validate(keep)) refuse(table.source(), refusal->text);
    refuse_repeat("rule for", keep.pattern, table.source());
    file_.declared.push_back({place(table.source()), {std::move(keep)}});
  }

  void refuse_repeat(std::string_view noun, const std::string& name,
                     const toml::source_region& source) {
    const auto [first, is_new] = first_lines_.emplace(std::pair(noun, name), source.begin.line);
    if (is_new) return;
    refuse(source, fmt::format("line {} has a {} {} too; merge them, or rename one", first->second,
                               noun, core::quote(name)));
  }

  void read_user(const toml::table& table) {
    core::User user;
    for (const Entry& entry : entries_of(table, "users")) {
      if (entry.name == "name") {
        user.name = read_name(entry);
      } else if (entry.name == "password_hash") {
        user.password_hash = scalar_text(*entry.value).value_or("");
        if (!auth::is_password_hash(user.password_hash)) {
          refuse_value(entry, "the whole line that `hollerd hash-password` prints");
        }
      } else {
        read_right(entry, user.rights);
      }
    }
    if (user.name.empty()) refuse(table.source(), R"(this user has no name; add name = "...")");
    if (user.password_hash.empty()) file_.user_without_password = place(table.source());
    file_.access.users.push_back(std::move(user));
  }

  std::string read_name(const Entry& entry) {
    std::string name = scalar_text(*entry.value).value_or("");
    if (name.empty() || name.size() > core::kMaxUserNameSize || !core::is_printable(name) ||
        name.find_first_of(" :") != std::string::npos) {
      refuse_value(entry, fmt::format("1 to {} printable bytes, with no blank or colon",
                                      core::kMaxUserNameSize));
    }
    if (const auto invisible = unicode::find_invisible(name)) {
      refuse(entry.value->source(), "this name has " + invisible->description() + "; remove it");
    }
    refuse_repeat("user", name, entry.value->source());
    return name;
  }

  void read_right(const Entry& entry, core::Rights& rights) const {
    if (entry.name == "publish") rights.publish = read_patterns(entry);
    if (entry.name == "subscribe") rights.subscribe = read_patterns(entry);
    if (entry.name == "queues") rights.queues = read_patterns(entry);
    if (entry.name == "max_connections") rights.max_connections = read_cap(entry);
    if (entry.name == "max_subscriptions") rights.max_subscriptions = read_cap(entry);
    if (entry.name == "admin") rights.admin = read_switch(entry);
  }

  std::vector<std::string> read_patterns(const Entry& entry) const {
    constexpr std::string_view kExpected = R"(a list of patterns, such as ["orders.#", "room"])";
    const toml::array* list = entry.value->as_array();
    if (list == nullptr) refuse_value(entry, kExpected);
    std::vector<std::string> patterns;
    for (const toml::node& item : *list) {
      if (!item.is_string()) refuse_value(entry, kExpected);
      patterns.push_back(*scalar_text(item));
      if (const auto refusal = core::check_pattern(patterns.back())) {
        refuse(item.source(), fmt::format("in {}, {}", entry.name, refusal->text));
      }
    }
    return patterns;
  }

  // 0 is refused, because some would mean "none" by it and others "any number".
  std::size_t read_cap(const Entry& entry) const {
    const auto cap = core::parse_number(scalar_text(*entry.value).value_or("")).value_or(0);
    if (cap == 0) refuse_value(entry, "a number above 0; leave it out for no cap");
    return cap;
  }

  const std::string name_;
  const std::vector<core::Setting>& table_;
  const ConfigKeys keys_;
  std::map<std::pair<std::string_view, std::string>, toml::source_index> first_lines_;
  ConfigFile file_;
};

}  // namespace

ConfigFile parse_config(std::string_view text, const std::string& name,
                        const std::vector<core::Setting>& settings) {
  return ConfigReader(name, settings).read(text);
}

ConfigFile read_config_file(const std::filesystem::path& path,
                            const std::vector<core::Setting>& settings) {
  const std::string quoted = core::quote(path.string());
  const std::string prefix = "cannot read " + quoted + ": ";
  const std::string text = read_text_file(path, kMaxConfigSize,
                                          {.not_regular = prefix + "it is not a regular file",
                                           .too_large = prefix + "it is over ",
                                           .unreadable = prefix});
  return parse_config(text, core::is_printable(path.string()) ? path.string() : quoted, settings);
}

}  // namespace holler::app
