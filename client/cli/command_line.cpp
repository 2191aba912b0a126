#include "client/cli/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <list>
#include <span>
#include <system_error>

#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "client/common/help_flags.h"
#include "client/common/size.h"
#include "client/common/variables.h"

namespace holler::cli {
namespace {

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc{} && rest == text.end() ? std::optional(number) : std::nullopt;
}

// What one kind of number may look like.
struct NumberFormat {
  std::string placeholder;
  std::string expected;
  std::uint64_t least = 0;
  std::uint64_t most = UINT64_MAX;
  CLI::Validator apply_unit;
};

NumberFormat duration_format(std::uint64_t least) {
  std::map<std::string, std::uint64_t> units;
  for (const auto& [name, length] : kTimeUnits) units.emplace(name, length.count());
  using WithUnit = CLI::AsNumberWithUnit;
  return {
      "TIME",
      fmt::format("a whole number{} and a unit, such as 500ms or 5s", least > 0 ? " above 0" : ""),
      least, INT64_MAX,
      WithUnit(units, WithUnit::Options(WithUnit::CASE_INSENSITIVE | WithUnit::UNIT_REQUIRED))};
}

// Implements Arguments for one command or subcommand, on CLI11.
class Parser final : public Arguments {
 public:
  Parser(CLI::App& app, usage::HelpFlags& help, std::string name, Invocation& invocation)
      : app_(app), help_(help), name_(std::move(name)), invocation_(invocation) {}

  void required(Text name, std::string& value, Text help) override {
    add(name, help, [&value](Text text) { value = text; })->required();
  }

  void required(Text name, std::uint64_t& above_zero, Text help) override {
    add_number(name, help, {"", "a whole number above 0", 1}, [&above_zero](std::uint64_t number) {
      above_zero = number;
    })->required();
  }

  void optional(Text name, std::optional<std::string>& value, Text help) override {
    add(name, help, [&value](Text text) { value = text; });
  }

  void flag(Text name, bool& value, Text help) override { app_.add_flag(name, value, help); }

  void count(Text name, std::uint64_t& value, Text help) override {
    add_number(name, help, {"N", "a whole number above 0", 1},
               [&value](std::uint64_t number) { value = number; });
  }

  void size(Text name, std::uint64_t& bytes, Text help) override {
    const auto parse = [name, &bytes](Text text) {
      const auto number = usage::parse_size(text);
      if (!number || *number > UINT32_MAX) {
        throw UsageError(fmt::format("{} takes a size such as 128 or 16KiB, not '{}'", name, text));
      }
      bytes = *number;
    };
    add(name, help, parse)->option_text("SIZE");
  }

  void number(Text name, std::optional<std::uint64_t>& value, Text help) override {
    add_number(name, help, {"N", "a whole number"},
               [&value](std::uint64_t number) { value = number; });
  }

  void duration(Text name, Duration& value, Text help) override {
    add_number(name, help, duration_format(1),
               [&value](std::uint64_t number) { value = Duration(number); });
  }

  void duration(Text name, std::optional<Duration>& value, Text help) override {
    add_number(name, help, duration_format(0),
               [&value](std::uint64_t number) { value = Duration(number); });
  }

  // CLI11 would split a word such as "[ -f a,b ]", so read_program() fills these in.
  void program(std::vector<std::string>& words, Text help) override {
    add("COMMAND", help, [this, &words](Text) { invocation_.program = &words; })
        ->option_text("-- COMMAND...")
        ->required();
  }

  void headers(Headers& value) override {
    const auto store = [&value](const CLI::results_t& all) {
      for (const std::string& text : all) {
        const auto equals = text.find('=');
        if (equals == std::string::npos) {
          throw UsageError(fmt::format("--header takes NAME=VALUE, not '{}'", text));
        }
        value.push_back({text.substr(0, equals), text.substr(equals + 1)});
      }
      return true;
    };
    app_.add_option("-H,--header", CLI::callback_t(store), "Add a header; may be repeated")
        ->option_text("NAME=VALUE")
        ->take_all();
  }

  void exclusive(const std::vector<std::string>& names) override {
    for (auto first = names.begin(); first != names.end(); ++first) {
      for (auto second = first + 1; second != names.end(); ++second) {
        app_.get_option(*first)->excludes(*second);
      }
    }
  }

  Arguments& example(Text purpose, Text line) override {
    help_.add_example(app_, {purpose, line});
    return *this;
  }

  Arguments& subcommand(const std::vector<std::string>& names, Text help,
                        std::unique_ptr<Command> command) override {
    CLI::App& app = *app_.add_subcommand(names.front(), help);
    for (auto alias = names.begin() + 1; alias != names.end(); ++alias) app.alias(*alias);
    Parser& child = children_.emplace_back(app, help_, name_ + " " + names.front(), invocation_);
    child.command_ = std::move(command);
    if (child.command_) child.command_->declare(child);
    app.preparse_callback([&child](std::size_t) {
      child.invocation_.command = child.command_;
      child.invocation_.name = child.name_;
    });
    return child;
  }

 private:
  CLI::Option* add(Text name, Text help, const std::function<void(Text)>& store) {
    const CLI::callback_t on_results = [store](const CLI::results_t& results) {
      store(results.front());
      return true;
    };
    // The help shows --file as "--file FILE".
    const bool is_flag = name.starts_with('-');
    std::string placeholder = is_flag ? name.substr(name.rfind('-') + 1) : "";
    for (char& letter : placeholder) letter = static_cast<char>(std::toupper(letter));
    return app_.add_option(name, on_results, help)->option_text(placeholder);
  }

  CLI::Option* add_number(Text name, Text help, const NumberFormat& kind,
                          const std::function<void(std::uint64_t)>& store) {
    const auto parse = [=](Text text) {
      std::string digits = CLI::detail::trim_copy(text);
      // Not left to CLI11 alone, which takes -1 for a huge number and 010 for 8.
      const bool is_zero = digits.find_first_of("0123456789", 1) == std::string::npos;
      const bool is_decimal = !digits.starts_with('-') && (!digits.starts_with('0') || is_zero);
      const auto number =
          is_decimal && accepts(kind.apply_unit, digits) ? parse_number(digits) : std::nullopt;
      if (!number || *number < kind.least || *number > kind.most) {
        throw UsageError(fmt::format("{} takes {}, not '{}'", name.substr(name.find(',') + 1),
                                     kind.expected, text));
      }
      store(*number);
    };
    return add(name, help, parse)->option_text(kind.placeholder);
  }

  static bool accepts(const CLI::Validator& transform, std::string& text) {
    try {
      return transform(text).empty();
    } catch (const CLI::ValidationError&) {
      return false;
    }
  }

  CLI::App& app_;
  usage::HelpFlags& help_;
  std::string name_;
  Invocation& invocation_;
  std::shared_ptr<Command> command_;
  std::list<Parser> children_;
};

// CLI11 has taken the program's first word, and left the others over.
std::vector<std::string> read_program(std::span<char*> all,
                                      const std::vector<std::string>& extras) {
  const auto dashes = std::ranges::find(all, std::string_view("--"));
  std::vector<std::string> words(dashes == all.end() ? dashes : dashes + 1, all.end());
  if (std::ssize(words) - std::ranges::count(words, "--") != std::ssize(extras) + 1) {
    throw UsageError("put -- right before the command to run, and after holler's own arguments");
  }
  return words;
}

void reject_extra_arguments(const std::vector<std::string>& extras, const Invocation& invocation,
                            const usage::HelpFlags& help) {
  if (extras.empty()) return;
  const std::string& extra = extras.front();
  std::string problem =
      "is one argument too many; put quotes around text with blanks, and patterns";
  if (!invocation.command) problem = "is no command" + help.suggest(extra);
  if (extra.starts_with('-')) problem = "is no flag; put -- before text that starts with a dash";
  throw UsageError(fmt::format("'{}' {}", usage::without_secret(extra), problem));
}

// A mistyped flag shifts the words after it, so it is the cause of whatever else is wrong.
std::optional<std::string> mistyped_flag(std::span<char*> all, const CLI::App& app,
                                         const usage::HelpFlags& help) {
  const std::vector<std::string> extras = app.remaining(true);
  for (const std::string word : all) {
    if (word == "--") break;
    if (!word.starts_with('-') || std::ranges::count(extras, word) == 0) continue;
    if (const std::string advice = help.suggest(word); !advice.empty()) {
      return fmt::format("'{}' is no flag{}", usage::without_secret(word), advice);
    }
  }
  return std::nullopt;
}

// Other variables may be the broker's, or the user's own.
void note_mistyped_variables() {
  for (const std::string& name : usage::unknown_variables({})) {
    if (const auto intended = usage::nearest_variable(name, usage::command_variables())) {
      note(fmt::format("{} is ignored; did you mean {}?", name, *intended));
    }
  }
}

}  // namespace

std::optional<Invocation> parse_command_line(int argc, char** argv) {
  Invocation invocation{.name = "holler", .url = usage::read_variable("HOLLER_URL").value_or("")};
  if (invocation.url.empty()) invocation.url = kDefaultUrl;
  CLI::App app("Talk to a Holler broker", invocation.name);
  app.footer(
      fmt::format("The broker is at --url, or else HOLLER_URL, or else {}. `holler help "
                  "COMMAND` shows a command's flags and examples.",
                  kDefaultUrl));
  // Subcommands inherit these. With at most one of them, `pub sub stats` publishes a word.
  app.ignore_case()->fallthrough()->allow_extras()->require_subcommand(0, 1);
  app.add_option("--url", invocation.url, "The broker, or several with commas between them")
      ->option_text("URL")
      ->take_last();
  usage::HelpFlags help(app, HOLLER_VERSION, /*man_section=*/1);
  Parser parser(app, help, invocation.name, invocation);
  parser.example("Print messages as they come", "holler sub 'orders.*'")
      .example("Publish one, from another terminal", "holler pub orders.new 'two pizzas'");
  invocation.credentials.declare(parser);
  add_commands(parser);

  try {
    if (!help.parse(argc, argv)) return std::nullopt;
    std::vector<std::string> extras = app.remaining(true);
    std::erase(extras, "--");
    if (invocation.program) {
      *invocation.program = read_program({argv, argv + argc}, extras);
    } else {
      reject_extra_arguments(extras, invocation, help);
    }
    if (!invocation.command) throw UsageError("name a command");
  } catch (const std::system_error&) {
    throw;  // The help could not be written.
  } catch (const std::runtime_error& error) {
    const std::string problem =
        mistyped_flag({argv, argv + argc}, app, help).value_or(error.what());
    if (problem.ends_with('?')) throw UsageError(problem);
    throw UsageError(fmt::format("{}; see `{} --help`", problem, invocation.name));
  }
  note_mistyped_variables();
  invocation.credentials.fill_in_missing(invocation.url);
  return invocation;
}

}  // namespace holler::cli
