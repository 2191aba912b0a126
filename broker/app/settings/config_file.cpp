#include "broker/app/settings/config_file.h"

#include <algorithm>
#include <utility>

#include "broker/app/settings/access_reader.h"
#include "broker/app/settings/config_keys.h"
#include "broker/app/settings/text_file.h"
#include "broker/app/settings/toml_reader.h"
#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/validation.h"

namespace holler::app {
namespace {

constexpr std::size_t kMaxConfigSize = 16 * core::kMiB;

// Reads the settings, and the queues and history that the file declares.
class ConfigReader {
 public:
  ConfigReader(std::string name, const std::vector<core::Setting>& table)
      : table_(table), keys_(table), toml_(std::move(name), keys_) {}

  ConfigFile read(std::string_view text) {
    const toml::table root = toml_.parse(text);
    std::vector<TomlEntry> entries = toml_.entries_of(root, "");
    access_.take_tables(entries);
    for (const TomlEntry& entry : entries) read_top_level(entry);
    return std::move(file_);
  }

 private:
  void read_top_level(const TomlEntry& entry) {
    if (entry.name == "queues") {
      for (const toml::table* queue : toml_.tables_in(entry, "queue")) read_queue(*queue);
    } else if (entry.name == "history") {
      for (const toml::table* rule : toml_.tables_in(entry, "rule")) read_history(*rule);
    } else if (keys_.is_table(entry.name)) {
      for (const TomlEntry& inner : toml_.entries_under(entry)) read_setting(inner);
    } else {
      read_setting(entry);
    }
  }

  void read_setting(const TomlEntry& entry) {
    const core::Setting& setting = *std::ranges::find(table_, entry.key, &core::Setting::key);
    std::optional<std::string> text;
    if (entry.value->is_string() || entry.value->is_integer() || entry.value->is_boolean())
      text = entry.text();
    if (setting.placeholder == core::kListPlaceholder && entry.value->is_array()) {
      text.emplace();
      for (const toml::node& item : *entry.value->as_array()) {
        if (!item.is_string()) toml_.refuse_value(entry, setting.expected);
        text->append(text->empty() ? "" : ",").append(TomlEntry{.value = &item}.text());
      }
    }
    if (!text || (entry.value->is_boolean() && setting.placeholder != core::kSwitchPlaceholder)) {
      toml_.refuse_value(entry, setting.expected);
    }
    file_.settings.push_back({entry.key, *text, toml_.place(entry.value->source())});
  }

  void read_queue(const toml::table& table) {
    DeclaredQueue queue;
    Declared declared{toml_.place(table.source())};
    engine::ChangeQueue& settings = queue.settings;
    for (const TomlEntry& entry : toml_.entries_of(table, "queues")) {
      if (entry.name == "name") settings.name = entry.text();
      if (entry.name == "patterns")
        queue.patterns = toml_.read_patterns(entry, core::check_pattern);
      if (entry.name == "attempts") settings.attempts = toml_.read_number(entry);
      if (entry.name == "backoff") settings.backoff = toml_.read_time(entry);
      if (entry.name == "deadline") settings.deadline = toml_.read_time(entry);
      if (entry.name == "max") settings.max = toml_.read_number(entry);
      if (entry.name == "ttl") settings.ttl = toml_.read_time(entry);
      if (entry.name == "namespace") declared.namespace_name = read_namespace(entry);
      if (entry.name == "memory") queue.memory = toml_.read_switch(entry);
    }
    if (settings.name.empty())
      toml_.refuse(table.source(), R"(this queue has no name; add name = "...")");
    if (queue.patterns.empty()) {
      toml_.refuse(table.source(), R"(this queue takes no topic; add patterns = ["..."])");
    }
    if (const auto refusal = add_steps(queue, declared)) {
      toml_.refuse(table.source(), refusal->text);
    }
    add(std::move(declared), "queue", settings.name, table);
  }

  void read_history(const toml::table& table) {
    engine::Keep keep;
    Declared declared{toml_.place(table.source())};
    for (const TomlEntry& entry : toml_.entries_of(table, "history")) {
      if (entry.name == "pattern") keep.pattern = entry.text();
      if (entry.name == "count") keep.count = toml_.read_number(entry);
      if (entry.name == "namespace") declared.namespace_name = read_namespace(entry);
      if (entry.name == "age") keep.age = toml_.read_time(entry);
    }
    if (keep.pattern.empty())
      toml_.refuse(table.source(), R"(this rule has no pattern; add pattern = "...")");
    if (const auto refusal = engine::validate(keep)) toml_.refuse(table.source(), refusal->text);
    declared.steps.emplace_back(keep);
    add(std::move(declared), "rule for", keep.pattern, table);
  }

  std::string read_namespace(const TomlEntry& entry) const {
    access_.check_namespace(entry, entry.text());
    return entry.text();
  }

  void add(Declared declared, std::string_view noun, const std::string& name,
           const toml::table& table) {
    toml_.refuse_repeat(noun, name, table.source(), declared.namespace_name);
    file_.declared.push_back(std::move(declared));
  }

  const std::vector<core::Setting>& table_;
  const ConfigKeys keys_;
  TomlReader toml_;
  ConfigFile file_;
  AccessReader access_{toml_, file_};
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
