#include "tests/bench/options.h"

#include <CLI/CLI.hpp>
#include <filesystem>

namespace holler::bench {

std::variant<Options, int> parse_options(int argc, char** argv,
                                         const std::vector<std::string>& row_names,
                                         const std::vector<std::string>& broker_names) {
  Options options;
  Programs& programs = options.programs;
  const auto beside = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  programs.hollerd = beside / "hollerd";
  programs.relay = beside / "holler-bench-relay";

  CLI::App app(
      "Drives Holler and other brokers with the same work, and checks every delivery.\n"
      "Exits with 1 if a run failed; a missed target is only reported.",
      "holler-bench");
  app.option_defaults()->always_capture_default()->multi_option_policy(
      CLI::MultiOptionPolicy::TakeLast);
  const auto add_choice = [&app](const std::string& flag, std::vector<std::string>& chosen,
                                 const std::vector<std::string>& names, const std::string& help) {
    app.add_option(flag, chosen, help)
        ->take_all()
        ->delimiter(',')
        ->default_str("")
        ->transform(CLI::IsMember(names, CLI::ignore_case));
  };
  add_choice("--rows", options.rows, row_names,
             "Rows or groups of rows to run (default: all but backlog-10m)");
  add_choice("--brokers", options.brokers, broker_names, "Contestants to run (default: all)");
  app.add_option("--runs", options.settings.runs, "Runs to take the median of")
      ->check(CLI::Range(1, 100));
  app.add_option("--seconds", options.settings.seconds, "How long each run publishes")
      ->check(CLI::Range(0.01, 600.0));
  app.add_flag("--no-pin", options.settings.no_pin, "Pin no process to a CPU, in any row");
  app.add_option("--out", options.out, "Directory for results.md and results.svg");
  app.add_option("--hollerd", programs.hollerd, "The broker under test");
  app.add_option("--nats", programs.nats, "The NATS server");
  app.add_option("--redis", programs.redis, "The Redis server");
  app.add_option("--postgres", programs.postgres, "The directory of PostgreSQL's programs");
  app.add_option("--mosquitto", programs.mosquitto, "The Mosquitto server");
  app.add_option("--rabbitmq", programs.rabbitmq, "The script that starts RabbitMQ");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return options;
}

}  // namespace holler::bench
