#include "broker/app/setting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "broker/app/host.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/store/postgres/open.h"
#include "client/common/size.h"

namespace holler::app {
namespace {

using Path = std::filesystem::path;
using PortNumber = std::optional<std::uint16_t>;  // Empty if it is off.
using Words = std::vector<std::string>;

// How one sort of value is read and written.
template <class T>
struct Kind {
  std::string_view name;
  std::string expected;
  std::function<std::optional<T>(std::string_view)> parse;
  std::function<std::string(const T&)> show;
};

template <class T>
std::optional<T> within(std::optional<T> value, T least, T most) {
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), core::to_lower);
  return lower;
}

Kind<std::size_t> count_up_to(std::size_t most) {
  return {
      "N", fmt::format("a number from 1 to {}", most),
      [=](std::string_view text) { return within<std::size_t>(core::parse_number(text), 1, most); },
      [](std::size_t count) { return std::to_string(count); }};
}

Kind<std::size_t> thread_count() {
  Kind<std::size_t> kind = count_up_to(server::kMostShards);
  kind.expected = "auto or " + kind.expected;
  kind.parse = [number = kind.parse](std::string_view text) {
    return core::equal_ignoring_case(text, "auto") ? std::min(usable_cpus(), server::kMostShards)
                                                   : number(text);
  };
  return kind;
}

Kind<std::size_t> size_from(std::size_t least, std::size_t most = SIZE_MAX) {
  return {
      "SIZE",
      most == SIZE_MAX
          ? fmt::format("a size of {} or more, such as 256MiB", core::format_size(least))
          : fmt::format("a size from {} to {}", core::format_size(least), core::format_size(most)),
      [=](std::string_view text) {
        return within<std::size_t>(usage::parse_size(text), least, most);
      },
      core::format_size};
}

// Empty for auto, and 0 for off.
Kind<std::optional<std::size_t>> size_or_auto() {
  using Value = std::optional<std::size_t>;
  const Kind<std::size_t> size = size_from(core::kMiB);
  return {size.name, "auto, off or " + size.expected,
          [parse = size.parse](std::string_view text) -> std::optional<Value> {
            if (core::equal_ignoring_case(text, "auto")) return std::make_optional<Value>();
            const Value bytes = core::equal_ignoring_case(text, "off") ? Value(0) : parse(text);
            return bytes ? std::make_optional<Value>(bytes) : std::nullopt;
          },
          [](Value bytes) { return bytes ? core::format_size(*bytes) : "auto"; }};
}

Kind<core::Duration> time_from(core::Duration least) {
  return {"TIME",
          fmt::format("a time{} with its unit, such as 5s", least.count() > 0 ? " above 0" : ""),
          [=](std::string_view text) {
            return within(core::parse_duration(text), least, core::Duration::max());
          },
          core::format_duration};
}

Kind<core::Duration> time_between(core::Duration least, core::Duration most) {
  return {"TIME",
          fmt::format("a time from {} to {}", core::format_duration(least),
                      core::format_duration(most)),
          [=](std::string_view text) { return within(core::parse_duration(text), least, most); },
          core::format_duration};
}

Kind<PortNumber> port_number() {
  return {"PORT", "off or a number from 0 to 65535",
          [](std::string_view text) -> std::optional<PortNumber> {
            if (core::equal_ignoring_case(text, "off")) return std::make_optional<PortNumber>();
            const auto number = within<std::uint64_t>(core::parse_number(text), 0, UINT16_MAX);
            if (!number) return std::nullopt;
            return PortNumber(static_cast<std::uint16_t>(*number));
          },
          [](PortNumber port) { return port ? std::to_string(*port) : "off"; }};
}

bool is_host(std::string_view text) {
  const auto belongs = [](char c) {
    return core::is_letter(c) || (c >= '0' && c <= '9') ||
           std::string_view("-._:%[]").find(c) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, belongs);
}

// An IPv6 address has more colons than one, or has them in brackets.
bool has_port(std::string_view host) {
  return host.starts_with('[') ? !host.ends_with(']') : std::ranges::count(host, ':') == 1;
}

Kind<std::string> host_name() {
  return {"HOST", "a name or an address, without a port",
          [](std::string_view text) -> std::optional<std::string> {
            if (has_port(text)) return std::nullopt;
            if (text.starts_with('[')) text = text.substr(1, text.size() - 2);
            return is_host(text) ? std::optional(std::string(text)) : std::nullopt;
          },
          std::identity()};
}

// A path ends up in errors, so a key that is given in place of its file must stop here.
Kind<Path> path_to(std::string_view name, std::string_view what) {
  return {name, fmt::format("the path of a {}, written without ~", what),
          [](std::string_view text) {
            const bool is_path = !text.empty() && !text.starts_with('~') &&
                                 core::is_printable(text) &&
                                 text.find("-----") == std::string_view::npos;
            return is_path ? std::optional(Path(text)) : std::nullopt;
          },
          [](const Path& path) { return path.string(); }};
}

// What it shows is only compared, so that a reload can tell that it has changed.
Kind<std::string> postgres_url() {
  return {
      "URL",
      "off, or postgres://[user[:password]@]host[:port]/database[?parameters], with any @, / or "
      "% in the password percent-encoded",
      [](std::string_view text) -> std::optional<std::string> {
        if (text.empty() || core::equal_ignoring_case(text, "off")) return "";
        const std::size_t scheme = std::min(text.find(':'), text.size());
        std::string url = in_lower_case(text.substr(0, scheme)).append(text.substr(scheme));
        return postgres::check_url(url) ? std::nullopt : std::optional(std::move(url));
      },
      [](const std::string& url) {
        return url.empty() ? "off" : std::to_string(std::hash<std::string>()(url));
      }};
}

Kind<bool> on_or_off() {
  return {kSwitchKind, "true or false", parse_switch,
          [](bool on) { return on ? "true" : "false"; }};
}

// A value's first name is the one that is shown.
template <class T>
Kind<T> choice(std::string_view placeholder, std::string expected,
               const std::vector<std::pair<std::string_view, T>>& names) {
  return {placeholder, std::move(expected),
          [=](std::string_view text) -> std::optional<T> {
            for (const auto& [name, value] : names) {
              if (core::equal_ignoring_case(text, name)) return value;
            }
            return std::nullopt;
          },
          [=](const T& value) {
            return std::string(
                std::ranges::find(names, value, &std::pair<std::string_view, T>::second)->first);
          }};
}

// Items are put in lower case, and `accepts` may tidy one further.
Kind<Words> list_of(std::string expected, bool (*accepts)(std::string&), std::size_t least = 0) {
  return {kListKind, std::move(expected),
          [=](std::string_view text) -> std::optional<Words> {
            Words items;
            while (!text.empty()) {
              items.push_back(in_lower_case(core::trim_blanks(core::take_until(text, ','))));
              if (!accepts(items.back())) return std::nullopt;
            }
            return items.size() >= least ? std::optional(items) : std::nullopt;
          },
          [](const Words& items) { return fmt::format("{}", fmt::join(items, ",")); }};
}

bool accept_service(std::string& name) {
  return std::ranges::count(kServices, name, &Service::name) > 0;
}

bool accept_host(std::string& host) { return is_host(host) && !has_port(host); }

bool accept_network(std::string& text) { return net::Network::parse(text).has_value(); }

// A browser sends neither a last slash nor its scheme's own port.
bool accept_origin(std::string& origin) {
  if (origin.ends_with('/')) origin.pop_back();
  if (origin.ends_with(origin.starts_with("https://") ? ":443" : ":80")) {
    origin.erase(origin.rfind(':'));
  }
  const std::size_t scheme = origin.find("://");
  return scheme != std::string::npos && is_host(origin.substr(0, scheme)) &&
         is_host(origin.substr(scheme + 3));
}

Kind<Words> pattern_list() {
  Kind<Words> kind = list_of("patterns, such as metrics.#,room", nullptr);
  kind.parse = [](std::string_view text) -> std::optional<Words> {
    Words patterns;
    while (!text.empty()) {
      patterns.emplace_back(core::trim_blanks(core::take_until(text, ',')));
      if (core::check_pattern(patterns.back())) return std::nullopt;
    }
    return patterns;
  };
  return kind;
}

// What it shows is only compared, so that a reload can tell that the login has changed.
Kind<std::optional<cluster::ValkeyEndpoint>> valkey_url() {
  using Value = std::optional<cluster::ValkeyEndpoint>;
  return {"URL",
          "off, or valkey://[user:password@]host[:port][/database], with valkeys:// for TLS and "
          "%25 for a %",
          [](std::string_view text) -> std::optional<Value> {
            if (text.empty() || core::equal_ignoring_case(text, "off"))
              return std::make_optional<Value>();
            Value server = cluster::ValkeyEndpoint::parse(text);
            return server ? std::make_optional<Value>(std::move(server)) : std::nullopt;
          },
          [](const Value& server) {
            if (!server) return std::string("off");
            return fmt::format("{}/{} {} {:x}", server->address(), server->database, server->secure,
                               std::hash<std::string>()(server->user + '\n' + server->password));
          }};
}

template <class T>
Setting row(const char* key, T& target, const Kind<T>& kind, const char* help,
            std::string_view initial = {}) {
  const auto store = [&target, parse = kind.parse](std::string_view text,
                                                   [[maybe_unused]] const Path& base) {
    std::optional<T> value = parse(core::trim_blanks(text));
    if (!value) return false;
    if constexpr (std::is_same_v<T, Path>) value = base / *value;
    target = std::move(*value);
    return true;
  };
  return {.key = key,
          .help = help,
          .kind = kind.name,
          .expected = kind.expected,
          .store = store,
          .show = [&target, show = kind.show] { return show(target); },
          .initial = initial.empty() ? kind.show(target) : std::string(initial)};
}

Setting secret(Setting setting) {
  setting.secret = true;
  return setting;
}

Setting reloading(Setting setting) {
  setting.reloads = true;
  return setting;
}

}  // namespace

std::vector<Setting> settings_of(Options& options) {
  using core::SlowSubscriber;
  server::Settings& settings = options.settings;
  core::Limits& limits = settings.limits;
  engine::Caps& caps = settings.queue_caps;
  TlsOptions& tls = options.tls;
  const Kind<Path> file = path_to(kFileKind, "file");
  const Kind<std::size_t> count = count_up_to(1'000'000'000);
  const Kind<Words> networks =
      list_of("addresses, or networks from their first address, such as 10.0.0.5,10.1.0.0/16",
              accept_network);
  const Kind<core::Duration> timeout = time_from(core::Duration(1));
  return {
      row("host", options.host, host_name(), "Name or address to listen on"),
      row("port", settings.ports.lines, port_number(),
          "Port for lines; 0 picks a free one, off closes it"),
      row("frame_port", settings.ports.frames, port_number(), "Port for Protocol Buffers frames",
          "port+1"),
      row("http_port", settings.ports.http, port_number(),
          "Port for HTTP, WebSocket and the console", "port+2"),
      row("amqp_port", settings.ports.amqp, port_number(),
          "Port for AMQP 0-9-1, which RabbitMQ's clients expect on 5672"),
      reloading(row("allow_anonymous", options.allow_anonymous, on_or_off(),
                    "Listen beyond loopback even with no users")),
      reloading(row("allow_plaintext_logins", options.allow_plaintext_logins, on_or_off(),
                    "Take passwords beyond loopback even on ports without TLS")),
      row("trusted_proxies", options.trusted_proxies, networks,
          "Load balancers, which must start each connection with a PROXY header"),
      row("threads", settings.threads, thread_count(),
          "Event loops; auto is one for each usable CPU"),
      row("data", options.data, path_to("DIR", "directory"), "Where queues and history are stored",
          "~/.local/state/holler"),
      secret(row("store", options.store, postgres_url(),
                 "The PostgreSQL that brokers share instead, as postgres://host/database")),
      row("store_file", options.store_file, file,
          "A file that holds that URL, and so its password"),
      row("store_lease", options.store_lease,
          time_between(std::chrono::seconds(1), std::chrono::seconds(10)),
          "How long this broker may be silent before others get its jobs"),

      row("max_disk", options.max_disk, size_from(core::kMiB),
          "Stored publishes are refused beyond this", "none"),
      row("memory_limit", options.memory_limit, size_or_auto(),
          "The memory that the defaults below must fit in; auto is the container's limit"),
      row("max_memory", limits.max_memory, size_from(core::kMiB),
          "Budget for all buffers and subscriptions"),
      row("max_payload", limits.max_payload, size_from(1, 512 * core::kMiB),
          "Largest message; at most 1/32 of --max-memory"),
      row("max_backlog", limits.max_backlog, size_from(1), "How far a subscriber may fall behind"),
      row("max_connections", settings.max_connections, count, "Connections on all ports together"),
      row("max_subscriptions", limits.max_subscriptions, count, "Subscriptions per connection"),
      row("max_queues", caps.queues, count, "Queues, not counting those for dead letters"),
      row("max_queue_patterns", caps.bindings, count, "Patterns of all queues together"),
      row("max_kept_patterns", caps.rules, count, "Patterns with history"),
      row("max_consumers", caps.consumers, count, "Consumers of all queues together"),
      row("max_held_jobs", caps.held_jobs, count, "Jobs that consumers hold at once"),
      row("max_replays", caps.replays, count, "Replays of history under way"),
      row("slow_subscriber", limits.slow_subscriber,
          choice<SlowSubscriber>(
              "pause|disconnect", "pause or disconnect",
              {{"pause", SlowSubscriber::kPause}, {"disconnect", SlowSubscriber::kDisconnect}}),
          "At the backlog limit, pause its publishers or disconnect it"),
      row("max_stall", settings.patience.stall,
          time_between(server::SlowWatch::kTick, std::chrono::minutes(10)),
          "How long a subscriber at the backlog limit may take to read 1MiB"),
      row("max_holdup", settings.patience.holdup,
          time_between(server::SlowWatch::kTick, std::chrono::minutes(1)),
          "How much of a minute it may keep other subscribers waiting"),
      row("login_timeout", settings.login_timeout, timeout,
          "How long a TLS handshake may take, and then a login"),
      row("drain_time", options.drain_time, time_from({}),
          "How long it serves on after SIGTERM, while /readyz fails", "0s; 4s behind proxies"),
      row("shutdown_timeout", settings.shutdown_timeout, time_from({}),
          "How long a stop waits for clients to take their backlog"),

      secret(row("cluster", settings.cluster.server, valkey_url(),
                 "The Valkey or Redis that joins brokers, as valkey://host:port")),
      row("cluster_file", options.cluster_file, file,
          "A file that holds that URL, and so its password"),
      row("cluster_local", settings.cluster.local, pattern_list(),
          "Patterns whose messages never leave or reach this broker"),
      row("cluster_ca", settings.cluster.ca, file, "Who may sign Valkey's certificate",
          "the system's"),
      row("cluster_certificate", settings.cluster.certificate, file,
          "A client certificate to show to Valkey, as PEM"),
      row("cluster_key", settings.cluster.key, file, "That certificate's private key"),
      row("cluster_timeout", settings.cluster.timeout,
          time_between(core::Duration(100), std::chrono::minutes(10)),
          "How long Valkey may be silent before it counts as away"),
      row("cluster_backlog", settings.cluster.backlog, size_from(core::kMiB),
          "Valkey's memory for brokers that are behind or away"),

      row("log_format", options.log.format,
          choice<LogFormat>("text|json", "text or json",
                            {{"text", LogFormat::kText}, {"json", LogFormat::kJson}}),
          "How the log is written"),
      row("log_level", options.log.level,
          choice<LogLevel>("info|warning|error", "info, warning or error",
                           {{"info", LogLevel::kInfo},
                            {"warning", LogLevel::kWarning},
                            {"warn", LogLevel::kWarning},
                            {"error", LogLevel::kError}}),
          "The least that is logged"),

      reloading(row("tls.certificate", tls.certificate, file,
                    "The broker's certificate and its chain, as PEM; turns TLS on")),
      reloading(row("tls.key", tls.key, file, "The certificate's private key")),
      reloading(row("tls.client_ca", tls.client_ca, file, "Who may sign clients' certificates")),
      reloading(row("tls.client_certificates", tls.require_client_certificate,
                    choice<bool>("optional|required", "optional or required",
                                 {{"optional", false}, {"required", true}}),
                    "Whether a client must show a certificate")),
      row("tls.ports", tls.ports,
          list_of("one or more of lines, frames, http and amqp", accept_service, 1),
          "Which of lines, frames, http and amqp speak TLS", "all"),

      row("http.origins", options.http.origins,
          list_of("origins without a path or a wildcard, such as https://app.example.com",
                  accept_origin),
          "Other sites whose pages may use the broker"),
      row("http.hosts", options.http.hosts,
          list_of("names without a scheme or a port, such as broker.example.com", accept_host),
          "Further names that a broker without logins answers to"),
      row("http.proxies", options.http_proxies, networks,
          "HTTP proxies, whose X-Forwarded-For, -Host and -Proto count"),
      row("http.timeout", options.http.timeout, timeout,
          "How long a request may stall, or a connection be idle"),
  };
}

std::string flag_for(std::string_view key) {
  std::string flag = "--";
  for (const char c : key) flag += core::is_letter(c) ? c : '-';
  return flag;
}

std::string variable_for(std::string_view key) {
  std::string name = "HOLLER_";
  for (const char c : key) name += core::is_letter(c) ? static_cast<char>(c - 'a' + 'A') : '_';
  return name;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = in_lower_case(core::trim_blanks(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

}  // namespace holler::app
