#include "broker/app/commands/run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "broker/app/commands/commands.h"
#include "broker/app/host.h"
#include "broker/app/settings/table.h"
#include "broker/core/text/text.h"
#include "broker/store/postgres/client/home.h"
#include "client/common/help_flags.h"
#include "client/common/variables.h"

namespace holler::app {
namespace {

struct CommandLine {
  enum class Action {
    kNone,
    kServe,
    kCheckConfig,
    kHashPassword,
    kMakeSecret,
    kMakeToken,
    kMigrate,
    kAcceptLoss
  };

  Action action = Action::kNone;  // kNone once --help or --version has been answered.
  Sources sources;
  auth::Token token;  // For kMakeToken, as is the next.
  std::string token_lifetime = "1h";
};

void add_flag_for(CLI::App& app, const core::Setting& setting) {
  const std::string flag = flag_for(setting.key);
  if (setting.placeholder == core::kSwitchPlaceholder) {
    app.add_flag(flag)->description(setting.help);
    return;
  }
  app.add_option(flag)
      ->description(setting.help)
      ->option_text(std::string(setting.placeholder))
      ->default_str(setting.default_text)
      ->take_all();
}

const CLI::App* add_token_command(CLI::App& app, CommandLine& line) {
  CLI::App* command =
      app.add_subcommand("token", "Print a token for a user, signed with the secret of [tokens]")
          ->fallthrough();
  auth::Token& token = line.token;
  const auto add_list = [&](const char* flag, std::vector<std::string>& list,
                            const char* placeholder, const char* help) {
    command->add_option(flag, list, help)->option_text(placeholder)->allow_extra_args(false);
  };
  command->add_option("user", token.user, "Who it is for")->required();
  command->add_option("--expires", line.token_lifetime, "How long it lasts")
      ->option_text("TIME")
      ->capture_default_str();
  add_list("--role", token.roles, "NAME",
           "A role of the file; repeat this flag, or any below, for more");
  add_list("--namespace", token.namespaces, "NAME", "A namespace that it belongs to, instead of /");
  add_list("--publish", token.rights.publish, "PATTERN", "Topics that it may publish to");
  add_list("--subscribe", token.rights.subscribe, "PATTERN", "Topics that it may subscribe to");
  add_list("--queues", token.rights.queues, "PATTERN", "Queues that it may use");
  add_list("--manage", token.rights.manage, "PATTERN", "Queues and history that it may manage");
  add_list("--presence", token.rights.presence, "PATTERN", "Topics whose subscribers it may see");
  add_list("--deny", token.rights.deny, "PATTERN", "Topics and queues that it is kept from");
  command->add_flag("--monitor", token.rights.monitor, "It may read statistics");
  command->add_flag("--admin", token.rights.admin, "It is an admin");
  return command;
}

// The last of a repeated flag wins, except that lists are joined. An empty variable counts as
// unset.
std::optional<RawSetting> flag_or_variable(const CLI::App& app, const core::Setting& setting,
                                           std::vector<std::string>& notes) {
  const std::string flag = flag_for(setting.key);
  if (const auto& texts = app.get_option(flag)->results(); !texts.empty()) {
    std::string text = texts.back();
    if (setting.placeholder == core::kListPlaceholder) {
      text = fmt::format("{}", fmt::join(texts, ","));
    }
    if (setting.secret) text = usage::without_padding(texts.back());
    return RawSetting{setting.key, text, flag};
  }
  const std::string variable = variable_for(setting.key);
  const auto text = usage::read_variable(variable);
  if (!text) return std::nullopt;
  if (!usage::is_service_link(variable, *text)) return RawSetting{setting.key, *text, variable};
  notes.push_back(variable + " is ignored, because it holds the address of a Kubernetes Service");
  return std::nullopt;
}

// The warnings give only the names of variables, since their values may be secrets.
std::vector<std::string> warnings_on_variables(const std::vector<core::Setting>& table) {
  std::vector<std::string> known{variable_for("config")};
  for (const core::Setting& setting : table) known.push_back(variable_for(setting.key));
  std::vector<std::string> warnings;
  for (const std::string& name : usage::unknown_variables(known)) {
    const auto meant = usage::nearest_variable(name, known);
    warnings.push_back(fmt::format("the variable {} is no setting, and is ignored{}",
                                   core::quote(name),
                                   meant ? "; did you mean " + *meant + "?" : ""));
  }
  return warnings;
}

[[noreturn]] void refuse_unknown_argument(std::string_view word, const usage::HelpFlags& help) {
  const bool is_flag = word.starts_with('-');
  std::string advice = help.suggest(word);
  if (advice.empty()) advice = "; --help lists them";
  if (word.ends_with(".toml") && !is_flag) advice = "; put --config before it";
  throw std::runtime_error(fmt::format("{} is no {}{}", core::quote(usage::without_secret(word)),
                                       is_flag ? "flag" : "command", advice));
}

// Reads the flags, and HOLLER_* variables for those not given.
CommandLine read_command_line(int argc, char** argv, MakeProtocols make_protocols) {
  using Action = CommandLine::Action;
  Options defaults(make_protocols);
  const std::vector<core::Setting> table = settings_of(defaults);
  const core::Setting config{.key = "config",
                             .help = "TOML file of settings and users; SIGHUP reads it again",
                             .placeholder = core::kFilePlaceholder};

  CLI::App app("Holler, the message broker you can talk to", "hollerd");
  app.allow_extras()->require_subcommand(0, 1);
  const CLI::App* hash = app.add_subcommand(
      "hash-password", "Read a password from standard input, and print its password_hash");
  const CLI::App* secret = app.add_subcommand(
      "secret", "Print a new secret for a device or service, and its secret_hash");
  CommandLine line;
  const CLI::App* token = add_token_command(app, line);
  const CLI::App* migrate =
      app.add_subcommand("migrate", "Copy the store in --data into the empty database at --store")
          ->fallthrough();
  const CLI::App* accept_loss =
      app.add_subcommand("accept-loss", "Go on with what is left of a store that has lost commits")
          ->fallthrough();
  app.footer(
      "Without a command, hollerd runs the broker. Each setting is also a variable and a key of "
      "the file: --max-memory is HOLLER_MAX_MEMORY and max_memory; --tls-key is key under [tls]. "
      "A flag wins, and then a variable. Defaults are in parentheses.");
  usage::HelpFlags help(app, HOLLER_VERSION, /*man_section=*/8);
  help.add_example(app, {"Run a broker; then `telnet localhost 4655`, and type HELP", "hollerd"});
  help.add_example(app, {"Choose where it stores queues, and use every CPU",
                         "hollerd --data ./data --max-memory 1GiB --threads auto"});
  help.add_example(
      app, {"Check a file of settings and users", "hollerd --config holler.toml --check-config"});
  help.add_example(*hash, {"Hash the password in a file; without one, it asks",
                           "hollerd hash-password < password.txt"});
  help.add_example(
      *secret,
      {"Give the first line to the client, and put the second under [[users]]", "hollerd secret"});
  help.add_example(*token, {"Let ann in for a day, with the grants of a role",
                            "hollerd token ann --role member --expires 24h --config holler.toml"});
  help.add_example(*migrate,
                   {"Move a stopped broker's queues and history to PostgreSQL",
                    "hollerd migrate --data ./data --store postgres://db.example/holler"});
  help.add_example(*accept_loss, {"Let a broker start that has refused its damaged store",
                                  "hollerd accept-loss --data ./data"});
  add_flag_for(app, config);
  const CLI::Option* check =
      app.add_flag("--check-config")->description("Check the settings and certificates, and exit");
  for (const core::Setting& setting : table) add_flag_for(app, setting);

  if (!help.parse(argc, argv)) return {};
  const std::vector<std::string> extras = app.remaining(true);
  if (hash->parsed()) {
    if (extras.empty()) return {.action = Action::kHashPassword};
    throw std::runtime_error(
        "hash-password takes no arguments, which other users could see; it reads standard input");
  }
  if (!extras.empty()) refuse_unknown_argument(extras.front(), help);

  if (secret->parsed()) return {.action = Action::kMakeSecret};

  line.action = check->count() > 0 ? Action::kCheckConfig : Action::kServe;
  if (token->parsed() && line.action == Action::kServe) line.action = Action::kMakeToken;
  if (migrate->parsed() && line.action == Action::kServe) line.action = Action::kMigrate;
  if (accept_loss->parsed() && line.action == Action::kServe) line.action = Action::kAcceptLoss;
  Sources& sources = line.sources;
  sources.make_protocols = make_protocols;
  sources.cgroup_memory = memory_limit("/");
  sources.warnings = warnings_on_variables(table);
  if (const auto file = flag_or_variable(app, config, sources.notes)) {
    // Otherwise `--config "$UNSET"` would start a broker without its users.
    if (file->text.empty()) throw std::runtime_error("--config takes the path of a file");
    sources.file = file->text;
  }
  for (const core::Setting& setting : table) {
    if (auto given = flag_or_variable(app, setting, sources.notes)) {
      sources.overrides.push_back(*given);
    }
  }
  return line;
}

int run_command(const CommandLine& line) {
  using Action = CommandLine::Action;
  postgres::ignore_unreadable_home();
  if (line.action == Action::kServe) return serve(line.sources);
  if (line.action == Action::kCheckConfig) check_config(line.sources);
  if (line.action == Action::kMigrate) migrate_store(load_options(line.sources));
  if (line.action == Action::kAcceptLoss) accept_loss(load_options(line.sources));
  if (line.action == Action::kHashPassword) hash_password();
  if (line.action == Action::kMakeSecret) make_secret();
  if (line.action == Action::kMakeToken)
    make_token(load_options(line.sources), line.token, line.token_lifetime);
  return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

int run(int argc, char** argv, MakeProtocols make_protocols) {
  try {
    return run_command(read_command_line(argc, argv, make_protocols));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hollerd: %s\n", error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace holler::app
