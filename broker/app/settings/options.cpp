#include "broker/app/settings/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>

#include "broker/app/host.h"
#include "broker/app/settings/config_file.h"
#include "broker/app/settings/memory_plan.h"
#include "broker/app/settings/table.h"
#include "broker/app/settings/text_file.h"
#include "broker/auth/tokens/key_files.h"
#include "broker/core/text/text.h"

namespace holler::app {
namespace {

// With the shutdown's 5 seconds, it stays within the 10 that Docker allows a stop.
constexpr core::Duration kDrainTimeBehindProxies = std::chrono::seconds(4);

// Applies the sources in order of precedence, and remembers where each value came from, for errors.
class Loader {
 public:
  explicit Loader(MakeProtocols make_protocols) : options_(make_protocols) {}

  Options load(const Sources& sources) {
    options_.data = default_data_directory();
    options_.warnings = sources.warnings;
    options_.notes = sources.notes;
    ConfigFile file = sources.file.empty() ? ConfigFile() : read_config_file(sources.file, table_);
    options_.settings.access = std::move(file.access);
    options_.declared = std::move(file.declared);
    for (const RawSetting& given : file.settings) {
      apply_from_file(given, sources.file.parent_path());
    }
    for (const RawSetting& given : sources.overrides) apply_override(given);
    apply_secret_file("store", options_.store_file);
    apply_secret_file("cluster", options_.cluster_file);

    resolve_ports();
    resolve_tls();
    resolve_tokens();
    resolve_drain_time();
    resolve_cluster();
    resolve_memory(sources.cgroup_memory);
    resolve_payload();
    check_namespace_caps();
    options_.settings.password_threads = usable_cpus();
    if (!file.user_without_password.empty() && options_.tls.client_ca.empty()) {
      throw std::runtime_error(file.user_without_password +
                               ": this user cannot log in; add a password_hash, from `hollerd "
                               "hash-password`, or set client_ca under [tls]");
    }
    return std::move(options_);
  }

 private:
  const core::Setting& setting(std::string_view key) const {
    return *std::ranges::find(table_, key, &core::Setting::key);
  }

  // The value is not repeated, because a secret may have been pasted in the wrong place.
  void apply_from_file(const RawSetting& given, const std::filesystem::path& directory) {
    const core::Setting& target = setting(given.key);
    if (!target.store(given.text, directory)) {
      throw std::runtime_error(
          fmt::format("{}: {} takes {}", given.place, given.key, target.expected));
    }
    places_in_file_[given.key] = given.place;
  }

  void apply_override(const RawSetting& given) {
    const core::Setting& target = setting(given.key);
    const std::string before = target.show();
    if (!target.store(given.text, {})) {
      throw std::runtime_error(fmt::format(
          "{} (or {}) takes {}{}", flag_for(given.key), variable_for(given.key), target.expected,
          target.placeholder == core::kFilePlaceholder || target.secret
              ? ""
              : ", not " + core::quote(given.text)));
    }
    if (auto overridden = places_in_file_.extract(given.key);
        overridden && before != target.show()) {
      options_.warnings.push_back(fmt::format("{}: {} has no effect, because {} overrides it",
                                              overridden.mapped(), given.key, given.place));
    }
    overridden_keys_.push_back(given.key);
  }

  // For a setting whose value may also be in a file, which KEY_file names.
  void apply_secret_file(const std::string& key, const std::filesystem::path& file) {
    if (file.empty()) return;
    const std::string file_key = key + "_file";
    if (is_given(key)) refuse(key, file_key, "{0} and {1} are both set; keep one");
    const std::string name = as_given(file_key);
    const core::Setting& target = setting(key);
    if (!target.store(read_secret_file(file, name), {})) {
      throw std::runtime_error(
          fmt::format("{} names a file that must hold {}", name, target.expected));
    }
  }

  // A setting as its user has written it, to start an error message with.
  std::string as_given(const std::string& key) const {
    const auto place = places_in_file_.find(key);
    return place != places_in_file_.end()
               ? fmt::format("{}: {}", place->second, key)
               : fmt::format("{} (or {})", flag_for(key), variable_for(key));
  }

  bool is_given(std::string_view key) const {
    return places_in_file_.contains(key) || std::ranges::count(overridden_keys_, key) > 0;
  }

  // Rejects two settings that conflict. The text names them as {0} and {1}: by key if either came
  // from the file, and otherwise by flag.
  [[noreturn]] void refuse(std::string_view first, std::string_view second,
                           const std::string& text) const {
    for (const std::string_view given : {first, second}) {
      if (const auto found = places_in_file_.find(given); found != places_in_file_.end()) {
        throw std::runtime_error(found->second + ": " +
                                 fmt::format(fmt::runtime(text), first, second));
      }
    }
    throw std::runtime_error(fmt::format(fmt::runtime(text), flag_for(first), flag_for(second)));
  }

  void require_both(std::string_view key, std::string_view other) const {
    if (is_given(key) && !is_given(other)) refuse(key, other, "{0} needs {1} too");
  }

  void resolve_ports() {
    const Service& lines = options_.services.front();
    const std::string_view base_key = lines.protocol.port_key;
    std::map<std::uint16_t, std::string_view> taken;
    for (auto& [protocol, port] : options_.services) {
      const std::string_view key = protocol.port_key;
      if (!is_given(key) && protocol.default_port_offset) {
        const int base = lines.port.value_or(kDefaultPort);
        const int number = base == 0 ? 0 : base + *protocol.default_port_offset;
        if (number > UINT16_MAX) refuse(base_key, key, "no port follows 65535; give {1}");
        port = static_cast<std::uint16_t>(number);
      }
      if (port && !taken.emplace(*port, key).second && port != 0) {
        refuse(key, taken[*port],
               "{0} and {1} are both " + std::to_string(*port) + "; give each its own number");
      }
    }
    if (taken.empty()) {
      refuse(base_key, options_.services.at(1).protocol.port_key,
             "every port is off; give {0} a number");
    }
  }

  void resolve_tls() {
    TlsOptions& tls = options_.tls;
    for (const auto* key : {"tls.key", "tls.client_ca", "tls.ports"}) {
      require_both(key, "tls.certificate");
    }
    if (tls.require_client_certificate) require_both("tls.client_certificates", "tls.client_ca");
    if (tls.certificate.empty()) return;
    require_both("tls.certificate", "tls.key");
    if (!is_given("tls.ports")) {
      for (const Service& service : options_.services) {
        tls.ports.emplace_back(service.protocol.name);
      }
    }
    std::ranges::sort(tls.ports);
  }

  // The path is not repeated, because it may be the secret itself, given by mistake.
  void add_token_keys(const std::string& key, const std::filesystem::path& file,
                      std::vector<auth::TokenKey> (*read)(std::string_view)) {
    if (file.empty()) return;
    const std::string start = as_given(key) + " names a file that ";
    const std::string content = read_text_file(file, core::kMiB,
                                               {.not_regular = start + "is not a regular one",
                                                .too_large = start + "is over ",
                                                .unreadable = start + "cannot be read: "});
    try {
      std::ranges::move(read(content), std::back_inserter(options_.settings.access.tokens.keys));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(start + error.what());
    }
  }

  void resolve_tokens() {
    add_token_keys("tokens.secret_file", options_.token_files.secret, auth::read_token_secret);
    add_token_keys("tokens.public_keys", options_.token_files.public_keys, auth::read_public_keys);
    add_token_keys("tokens.jwks_file", options_.token_files.key_set, auth::read_key_set);
    const auth::Access& access = options_.settings.access;
    for (const auto* key : {"tokens.issuer", "tokens.audience", "tokens.default_role"}) {
      if (access.takes_tokens() || !is_given(key)) continue;
      throw std::runtime_error(as_given(key) +
                               " needs secret_file, public_keys or jwks_file under [tokens] too");
    }
    if (is_given("tokens.default_role") && !access.roles.contains(access.tokens.default_role)) {
      throw std::runtime_error(as_given("tokens.default_role") +
                               " names no role; add it under [[roles]]");
    }
    // Otherwise a file with roles alone would look guarded, and let everyone do everything.
    if (!access.roles.empty() && !access.has_logins() && !access.anonymous) {
      throw std::runtime_error(
          "the file has [[roles]], but nobody can log in; add [tokens] or [[users]]");
    }
  }

  void check_namespace_caps() {
    const std::size_t share = options_.settings.limits.memory_queue_share();
    for (const core::NamespaceSettings& each : options_.settings.access.namespaces) {
      if (each.max_memory < share) continue;
      options_.warnings.push_back(
          fmt::format("the namespace {} can fill the {} that all queues in memory share; lower its "
                      "max_memory, or raise the broker's",
                      core::quote(each.name), core::format_size(share / core::kKiB * core::kKiB)));
    }
  }

  void resolve_drain_time() {
    if (!options_.settings.trusted_proxies.empty() && !is_given("drain_time")) {
      options_.drain_time = kDrainTimeBehindProxies;
    }
  }

  void resolve_cluster() {
    const cluster::Settings& cluster = options_.settings.cluster;
    options_.settings.limits.clustered = cluster.server.has_value();
    require_both("cluster_certificate", "cluster_key");
    require_both("cluster_key", "cluster_certificate");
    for (const auto* key : {"cluster_ca", "cluster_certificate"}) {
      if (is_given(key) && cluster.server && !cluster.server->secure) {
        refuse(key, "cluster", "{0} is for TLS; begin {1} with valkeys://");
      }
    }
  }

  void resolve_memory(std::optional<std::size_t> cgroup_memory) {
    const std::size_t limit = options_.memory_limit.value_or(cgroup_memory.value_or(0));
    if (limit == 0) return;
    fit_to_memory_limit(limit, [this](std::string_view key) { return is_given(key); }, options_);
  }

  void resolve_payload() {
    core::Limits& limits = options_.settings.limits;
    const std::size_t max_payload = limits.max_memory / kMemoryPerPayload;
    if (!is_given("max_payload")) limits.max_payload = std::min(limits.max_payload, max_payload);
    if (limits.max_payload <= max_payload) return;
    refuse("max_memory", "max_payload",
           fmt::format("{{0}} must be at least {} times {{1}} ({}); raise the one or lower the "
                       "other",
                       kMemoryPerPayload, core::format_size(limits.max_payload)));
  }

  Options options_;
  const std::vector<core::Setting> table_ = settings_of(options_);
  std::map<std::string, std::string, std::less<>> places_in_file_;
  std::vector<std::string> overridden_keys_;
};

}  // namespace

Options::Options(MakeProtocols make_protocols) {
  for (session::Protocol& protocol : make_protocols()) services.push_back({std::move(protocol)});
  services.front().port = kDefaultPort;
}

bool TlsOptions::covers(const Service& service) const {
  return std::ranges::count(ports, service.protocol.name) > 0;
}

Options load_options(const Sources& sources) {
  return Loader(sources.make_protocols).load(sources);
}

std::vector<std::string> changes_that_need_restart(Options running, Options wanted) {
  // New files can replace those in use, but TLS cannot be turned on or off.
  const bool tls_switched = running.tls.certificate.empty() != wanted.tls.certificate.empty();
  const std::vector<core::Setting> before = settings_of(running);
  const std::vector<core::Setting> after = settings_of(wanted);
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::string& key = before[i].key;
    const bool reloads = before[i].reloads && !(tls_switched && key.starts_with("tls."));
    // A default that was fitted to the memory limit is not an edit.
    const bool is_fitted = std::ranges::count(running.fitted_keys, key) > 0 &&
                           std::ranges::count(wanted.fitted_keys, key) > 0;
    if (!reloads && !is_fitted && before[i].show() != after[i].show()) keys.push_back(key);
  }
  // If no edit explains a lower budget, the file has gained its first password. Checking passwords
  // needs memory, and the users reload while the budget does not.
  const bool is_explained = std::ranges::any_of(keys, [](const std::string& key) {
    return key == "max_memory" || key == "max_payload" || key == "memory_limit";
  });
  if (!is_explained && wanted.settings.limits.max_memory < running.settings.limits.max_memory) {
    keys.emplace_back("a lower default for max_memory, which leaves room to check passwords");
  }
  return keys;
}

}  // namespace holler::app
