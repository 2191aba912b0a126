#include "broker/app/settings/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/app/host.h"
#include "broker/core/config/value_types.h"
#include "broker/core/text/text.h"
#include "broker/net/config/address_types.h"
#include "broker/store/postgres/open.h"

namespace holler::app {
namespace {

using Path = std::filesystem::path;

core::ValueType<std::size_t> thread_count() {
  core::ValueType<std::size_t> type = core::count_up_to(server::kMaxShards);
  type.expected = "auto or " + type.expected;
  type.parse = [number = type.parse](std::string_view text) {
    return core::equal_ignoring_case(text, "auto") ? std::min(usable_cpus(), server::kMaxShards)
                                                   : number(text);
  };
  return type;
}

core::ValueType<std::string> some_text(std::string_view placeholder) {
  return {placeholder, "a line of text",
          [](std::string_view text) {
            return text.empty() || !core::is_printable(text) ? std::nullopt
                                                             : std::optional<std::string>(text);
          },
          [](const std::string& text) { return text; }};
}

// Empty for auto, and 0 for off.
core::ValueType<std::optional<std::size_t>> size_or_auto() {
  using Value = std::optional<std::size_t>;
  const core::ValueType<std::size_t> size = core::size_from(core::kMiB);
  return {size.placeholder, "auto, off or " + size.expected,
          [parse = size.parse](std::string_view text) -> std::optional<Value> {
            if (core::equal_ignoring_case(text, "auto")) return std::make_optional<Value>();
            const Value bytes = core::equal_ignoring_case(text, "off") ? Value(0) : parse(text);
            return bytes ? std::make_optional<Value>(bytes) : std::nullopt;
          },
          [](Value bytes) { return bytes ? core::format_size(*bytes) : "auto"; }};
}

// The shown value is a hash that is only compared, so that a reload can tell that it has changed.
core::ValueType<std::string> postgres_url() {
  return {
      "URL",
      "off, or postgres://[user[:password]@]host[:port]/database[?parameters], with any @, / or "
      "% in the password percent-encoded",
      [](std::string_view text) -> std::optional<std::string> {
        if (text.empty() || core::equal_ignoring_case(text, "off")) return "";
        const std::size_t scheme = std::min(text.find(':'), text.size());
        std::string url = core::in_lower_case(text.substr(0, scheme)).append(text.substr(scheme));
        return postgres::check_url(url) ? std::nullopt : std::optional(std::move(url));
      },
      [](const std::string& url) {
        return url.empty() ? "off" : std::to_string(std::hash<std::string>()(url));
      }};
}

// The shown value is a hash that is only compared, so that a reload can tell that the login has
// changed.
core::ValueType<std::optional<cluster::ValkeyEndpoint>> valkey_url() {
  using Value = std::optional<cluster::ValkeyEndpoint>;
  return {"URL",
          "off, or valkey://[user:password@]host[:port][/database], with valkeys:// for TLS and "
          "%25 for a %",
          [](std::string_view text) -> std::optional<Value> {
            if (text.empty() || core::equal_ignoring_case(text, "off")) {
              return std::make_optional<Value>();
            }
            Value server = cluster::ValkeyEndpoint::parse(text);
            return server ? std::make_optional<Value>(std::move(server)) : std::nullopt;
          },
          [](const Value& server) {
            if (!server) return std::string("off");
            return fmt::format("{}/{} {} {:x}", server->address(), server->database, server->secure,
                               std::hash<std::string>()(server->user + '\n' + server->password));
          }};
}

// "lines, frames, http and amqp"
std::string protocol_names(const Options& options) {
  std::string names;
  for (const Service& service : options.services) {
    if (!names.empty()) names += &service == &options.services.back() ? " and " : ", ";
    names += service.protocol.name;
  }
  return names;
}

core::ValueType<std::vector<std::string>> protocol_list(const Options& options) {
  const auto parse = [&options](std::string_view text) -> std::optional<std::string> {
    for (const Service& service : options.services) {
      if (core::equal_ignoring_case(text, service.protocol.name)) {
        return std::string(service.protocol.name);
      }
    }
    return std::nullopt;
  };
  return core::list_of<std::string>("one or more of " + protocol_names(options), parse, 1);
}

core::Setting port_setting(Service& service) {
  const session::Protocol& protocol = service.protocol;
  const int offset = protocol.default_port_offset.value_or(0);
  return make_setting(protocol.port_key, service.port, net::port_number(), protocol.port_help,
                      offset == 0 ? "" : fmt::format("port+{}", offset));
}

core::Setting secret(core::Setting setting) {
  setting.secret = true;
  return setting;
}

core::Setting reloadable(core::Setting setting) {
  setting.reloads = true;
  return setting;
}

}  // namespace

std::vector<core::Setting> settings_of(Options& options) {
  using core::SlowSubscriber;
  server::Settings& settings = options.settings;
  core::Limits& limits = settings.limits;
  engine::Caps& caps = settings.queue_caps;
  TlsOptions& tls = options.tls;
  const core::ValueType<Path> file = core::path_to(core::kFilePlaceholder, "file");
  const core::ValueType<std::size_t> count = core::count_up_to(1'000'000'000);

  std::vector<core::Setting> table{
      make_setting("host", options.host, net::host_name(), "Name or address to listen on")};
  for (Service& service : options.services) table.push_back(port_setting(service));
  const std::vector<core::Setting> common{
      reloadable(make_setting("allow_anonymous", options.allow_anonymous, core::on_or_off(),
                              "Listen beyond loopback even with no users")),
      reloadable(make_setting("allow_plaintext_logins", options.allow_plaintext_logins,
                              core::on_or_off(),
                              "Take passwords beyond loopback even on ports without TLS")),
      make_setting("trusted_proxies", settings.trusted_proxies, net::network_list(),
                   "Load balancers, which must start each connection with a PROXY header"),
      make_setting("threads", settings.threads, thread_count(),
                   "Event loops; auto is one for each usable CPU"),
      make_setting("data", options.data, core::path_to("DIR", "directory"),
                   "Where queues and history are stored", "~/.local/state/holler"),
      secret(
          make_setting("store", options.store, postgres_url(),
                       "The PostgreSQL that brokers share instead, as postgres://host/database")),
      make_setting("store_file", options.store_file, file,
                   "A file that holds that URL, and so its password"),
      make_setting("store_lease", options.store_lease,
                   core::time_between(std::chrono::seconds(1), std::chrono::seconds(10)),
                   "How long this broker may be silent before others get its jobs"),

      make_setting("max_disk", options.max_disk, core::size_from(core::kMiB),
                   "Stored publishes are refused beyond this", "none"),
      make_setting("memory_limit", options.memory_limit, size_or_auto(),
                   "The memory that the defaults below must fit in; auto is the container's limit"),
      make_setting("max_memory", limits.max_memory, core::size_from(core::kMiB),
                   "Budget for all buffers and subscriptions"),
      make_setting("max_payload", limits.max_payload, core::size_from(1, 512 * core::kMiB),
                   "Largest message; at most 1/32 of --max-memory"),
      make_setting("max_backlog", limits.max_backlog, core::size_from(1),
                   "How far a subscriber may fall behind"),
      make_setting("max_connections", settings.max_connections, count,
                   "Connections on all ports together"),
      make_setting("max_subscriptions", limits.max_subscriptions, count,
                   "Subscriptions per connection"),
      make_setting("max_queues", caps.queues, count, "Queues, not counting those for dead letters"),
      make_setting("max_namespaces", settings.max_namespaces,
                   core::count_up_to(core::NamespaceTable::kCapacity / 2),
                   "Namespaces up to which a broker with no users makes them"),
      make_setting("max_queue_patterns", caps.bindings, count, "Patterns of all queues together"),
      make_setting("max_kept_patterns", caps.rules, count, "Patterns with history"),
      make_setting("max_consumers", caps.consumers, count, "Consumers of all queues together"),
      make_setting("max_held_jobs", caps.held_jobs, count, "Jobs that consumers hold at once"),
      make_setting("max_replays", caps.replays, count, "Replays of history under way"),
      make_setting("slow_subscriber", limits.slow_subscriber,
                   core::choice<SlowSubscriber>("pause|disconnect", "pause or disconnect",
                                                {{"pause", SlowSubscriber::kPause},
                                                 {"disconnect", SlowSubscriber::kDisconnect}}),
                   "At the backlog limit, pause its publishers or disconnect it"),
      make_setting("max_stall", settings.slow_readers.max_stall,
                   core::time_between(server::kTick, std::chrono::minutes(10)),
                   "How long a subscriber at the backlog limit may take to read 1MiB"),
      make_setting("max_holdup", settings.slow_readers.max_holdup,
                   core::time_between(server::kTick, std::chrono::minutes(1)),
                   "How much of a minute it may keep other subscribers waiting"),
      make_setting("login_timeout", settings.login_timeout, core::time_from(core::Duration(1)),
                   "How long a TLS handshake may take, and then a login"),
      make_setting("drain_time", options.drain_time, core::time_from({}),
                   "How long it serves on after SIGTERM, while /readyz fails",
                   "0s; 4s behind proxies"),
      make_setting("shutdown_timeout", settings.shutdown_timeout, core::time_from({}),
                   "How long a stop waits for held jobs, and for clients to take their backlog"),

      secret(make_setting("cluster", settings.cluster.server, valkey_url(),
                          "The Valkey or Redis that joins brokers, as valkey://host:port")),
      make_setting("cluster_file", options.cluster_file, file,
                   "A file that holds that URL, and so its password"),
      make_setting("cluster_local", settings.cluster.local, core::pattern_list(),
                   "Patterns whose messages never leave or reach this broker"),
      make_setting("cluster_ca", settings.cluster.ca, file, "Who may sign Valkey's certificate",
                   "the system's"),
      make_setting("cluster_certificate", settings.cluster.certificate, file,
                   "A client certificate to show to Valkey, as PEM"),
      make_setting("cluster_key", settings.cluster.key, file, "That certificate's private key"),
      make_setting("cluster_timeout", settings.cluster.timeout,
                   core::time_between(core::Duration(100), std::chrono::minutes(10)),
                   "How long Valkey may be silent before it counts as away"),
      make_setting("cluster_backlog", settings.cluster.max_stream_bytes,
                   core::size_from(core::kMiB),
                   "Valkey's memory for brokers that are behind or away"),

      make_setting(
          "log_format", options.log.format,
          core::choice<LogFormat>("text|json", "text or json",
                                  {{"text", LogFormat::kText}, {"json", LogFormat::kJson}}),
          "How the log is written"),
      make_setting("log_level", options.log.level,
                   core::choice<LogLevel>("info|warning|error", "info, warning or error",
                                          {{"info", LogLevel::kInfo},
                                           {"warning", LogLevel::kWarning},
                                           {"warn", LogLevel::kWarning},
                                           {"error", LogLevel::kError}}),
                   "The least that is logged"),

      reloadable(make_setting("tls.certificate", tls.certificate, file,
                              "The broker's certificate and its chain, as PEM; turns TLS on")),
      reloadable(make_setting("tls.key", tls.key, file, "The certificate's private key")),
      reloadable(
          make_setting("tls.client_ca", tls.client_ca, file, "Who may sign clients' certificates")),
      reloadable(make_setting("tls.client_certificates", tls.require_client_certificate,
                              core::choice<bool>("optional|required", "optional or required",
                                                 {{"optional", false}, {"required", true}}),
                              "Whether a client must show a certificate")),
      make_setting("tls.ports", tls.ports, protocol_list(options),
                   "Which of " + protocol_names(options) + " speak TLS", "all"),
      reloadable(make_setting("tokens.secret_file", options.token_files.secret, file,
                              "The secret that HS256 tokens are signed with")),
      reloadable(make_setting("tokens.public_keys", options.token_files.public_keys, file,
                              "Public keys of RS256, ES256 and EdDSA tokens, as PEM")),
      reloadable(make_setting("tokens.jwks_file", options.token_files.key_set, file,
                              "The same as a JSON Web Key Set")),
      reloadable(make_setting("tokens.issuer", settings.access.tokens.issuer, some_text("TEXT"),
                              "What a token must have as its iss")),
      reloadable(make_setting("tokens.audience", settings.access.tokens.audience, some_text("TEXT"),
                              "What a token must have in its aud")),
      reloadable(make_setting("tokens.default_role", settings.access.tokens.default_role,
                              some_text("NAME"),
                              "The role of tokens that have no role and no grants")),
  };
  table.insert(table.end(), common.begin(), common.end());
  for (const Service& service : options.services) {
    table.insert(table.end(), service.protocol.settings.begin(), service.protocol.settings.end());
  }
  return table;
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

}  // namespace holler::app
