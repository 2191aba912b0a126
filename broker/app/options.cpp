#include "broker/app/options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <stdexcept>

#include "broker/app/host.h"
#include "broker/core/text.h"

namespace holler::app {
namespace {

constexpr std::size_t kLeastDisk = core::kMiB;
constexpr std::size_t kLargestPayload = 512 * core::kMiB;
// So that the longest escaped line fits in the share for input, and in that for backlogs.
constexpr std::size_t kMemoryPerPayload = 32;

std::optional<std::size_t> parse_number(std::string_view text, std::size_t least,
                                        std::size_t most) {
  const auto number = core::parse_number(text);
  return number >= least && number <= most ? number : std::nullopt;
}

using Port = std::optional<std::uint16_t>;  // Empty if it is off.
constexpr const char* kPortExpected = "off or a number from 0 to 65535";

std::optional<Port> parse_port(std::string_view text) {
  if (core::equal_ignoring_case(text, "off")) return std::make_optional<Port>();
  const auto number = parse_number(text, 0, UINT16_MAX);
  return number ? std::make_optional<Port>(static_cast<std::uint16_t>(*number)) : std::nullopt;
}

Port port_after(Port lines) {
  if (lines == UINT16_MAX) throw std::runtime_error("no port follows 65535; give --frame-port");
  return lines == 0 ? 0 : static_cast<std::uint16_t>(lines.value_or(*Options().ports.lines) + 1);
}

std::optional<std::string> parse_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  return text.empty() ? std::nullopt : std::optional(std::string(text));
}

std::optional<std::size_t> parse_threads(std::string_view text) {
  if (core::equal_ignoring_case(text, "auto")) return std::min(usable_cpus(), runtime::kMostShards);
  return parse_number(text, 1, runtime::kMostShards);
}

std::optional<core::SlowSubscriber> parse_policy(std::string_view text) {
  if (core::equal_ignoring_case(text, "pause")) return core::SlowSubscriber::kPause;
  if (core::equal_ignoring_case(text, "disconnect")) return core::SlowSubscriber::kDisconnect;
  return std::nullopt;
}

auto size_between(std::size_t least, std::size_t most) {
  return [=](std::string_view text) {
    const auto size = core::parse_size(text);
    return size && *size >= least && *size <= most ? size : std::nullopt;
  };
}

std::string variable_for(std::string_view flag) {
  std::string name = "HOLLER_";
  for (const char c : flag.substr(2)) name += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  return name;
}

struct Flag {
  std::string name;
  std::string kind;
  std::string initial;
  std::string help;
  std::string expected;
};

template <class T>
void add(CLI::App& app, T& target, auto parse, const Flag& flag) {
  const auto store = [&target, parse, flag](const std::string& text) {
    const auto value = parse(CLI::detail::trim_copy(text));
    if (!value) {
      throw std::runtime_error(fmt::format("{} (or {}) takes {}, not {}", flag.name,
                                           variable_for(flag.name), flag.expected,
                                           core::quote(text)));
    }
    target = *value;
  };
  app.add_option_function<std::string>(flag.name, store, flag.help)
      ->envname(variable_for(flag.name))
      ->option_text(fmt::format("{}={}", flag.kind, flag.initial))
      ->take_last();
}

void add_limits(CLI::App& app, core::Limits& limits) {
  add(app, limits.max_memory, size_between(core::kMiB, SIZE_MAX),
      {"--max-memory", "SIZE", core::format_size(limits.max_memory),
       "Budget for all buffers and subscriptions", "a size of 1MiB or more"});
  add(app, limits.max_payload, size_between(1, kLargestPayload),
      {"--max-payload", "SIZE", core::format_size(limits.max_payload), "Largest message",
       "a size from 1B to " + core::format_size(kLargestPayload)});
  add(app, limits.max_backlog, size_between(1, SIZE_MAX),
      {"--max-backlog", "SIZE", core::format_size(limits.max_backlog),
       "How far a subscriber may fall behind", "a size above 0, such as 16MiB"});
  add(app, limits.max_subscriptions,
      [](std::string_view text) { return parse_number(text, 1, UINT32_MAX / 2); },
      {"--max-subscriptions", "N", std::to_string(limits.max_subscriptions),
       "Subscriptions per connection", "a number above 0"});
  add(app, limits.slow_subscriber, parse_policy,
      {"--slow-subscriber", "POLICY", "pause",
       "At the backlog limit, pause its publishers or disconnect it", "pause or disconnect"});
}

}  // namespace

std::optional<Options> read_options(int argc, char** argv) {
  Options options;
  runtime::Settings& settings = options.settings;

  CLI::App app("Holler, the message broker you can talk to.", "hollerd");
  app.footer(
      "Each flag is also a variable: --max-memory is HOLLER_MAX_MEMORY. The flag wins.\n"
      "Connect with: telnet localhost 4655, and type HELP.");
  app.get_formatter()->column_width(34);
  app.set_version_flag("--version", "hollerd " HOLLER_VERSION);
  app.allow_extras();
  add(app, options.host, parse_host,
      {"--host", "HOST", options.host, "Name or address to listen on", "a name or an address"});
  add(app, options.ports.lines, parse_port,
      {"--port", "PORT", std::to_string(*options.ports.lines),
       "Port for lines; 0 picks a free one, off closes it", kPortExpected});
  add(app, options.ports.frames, parse_port,
      {"--frame-port", "PORT", "port+1", "Port for Protocol Buffers frames", kPortExpected});
  app.add_flag("--allow-anonymous", options.allow_anonymous,
               "Listen beyond loopback, open to all who can reach it")
      ->envname(variable_for("--allow-anonymous"))
      ->option_text(" ");
  add(app, settings.threads, parse_threads,
      {"--threads", "N", "1", "Event loops; auto is one for each usable CPU",
       fmt::format("auto or a number from 1 to {}", runtime::kMostShards)});
  options.data = default_data_directory();
  add(app, options.data,
      [](const std::string& text) { return text.empty() ? std::nullopt : std::optional(text); },
      {"--data", "DIR", "~/.local/state/holler", "Where queues and history are stored",
       "a directory"});
  add(app, options.max_disk, size_between(kLeastDisk, SIZE_MAX),
      {"--max-disk", "SIZE", "none", "Stored publishes are refused beyond this",
       "a size of 1MiB or more"});
  add_limits(app, settings.limits);
  add(app, settings.shutdown_timeout, core::parse_duration,
      {"--shutdown-timeout", "TIME", core::format_duration(settings.shutdown_timeout),
       "How long a stop waits for clients to take their backlog",
       "a time with its unit, such as 5s"});

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& answered) {
    app.exit(answered);
    return std::nullopt;
  }
  if (const auto extras = app.remaining(); !extras.empty()) {
    throw std::runtime_error(core::quote(extras.front()) + " is no flag; --help lists them");
  }
  if (app.count("--frame-port") == 0) options.ports.frames = port_after(options.ports.lines);
  if (!options.ports.lines && !options.ports.frames) {
    throw std::runtime_error("every port is off; give --port or --frame-port a number");
  }
  if (const core::Limits& limits = settings.limits;
      limits.max_memory / kMemoryPerPayload < limits.max_payload) {
    throw std::runtime_error(
        fmt::format("--max-memory must be at least {} times --max-payload ({}); raise the one or "
                    "lower the other",
                    kMemoryPerPayload, core::format_size(limits.max_payload)));
  }
  return options;
}

}  // namespace holler::app
