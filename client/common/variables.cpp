#include "client/common/variables.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "client/common/spelling.h"

namespace holler::usage {
namespace {

constexpr std::string_view kVariablePrefix = "HOLLER_";

bool is_set_for_jobs(std::string_view name) {
  return name == "HOLLER_TOPIC" || name == "HOLLER_QUEUE" || name == "HOLLER_ATTEMPT" ||
         name == "HOLLER_JOB_ID" || name == "HOLLER_REPLY" || name.starts_with("HOLLER_HEADER_");
}

// As in HOLLER_PORT_4655_TCP and HOLLER_PORT_4655_TCP_ADDR.
bool names_port_and_protocol(std::string_view name) {
  constexpr std::string_view kPort = "_PORT_";
  const std::size_t start = name.rfind(kPort);
  if (start == std::string_view::npos) return false;
  name.remove_prefix(start + kPort.size());
  const std::size_t digits = name.find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos) return false;
  name.remove_prefix(digits);
  return name.starts_with("_TCP") || name.starts_with("_UDP") || name.starts_with("_SCTP");
}

}  // namespace

std::string_view without_padding(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kPadding = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kPadding), text.size()));
  return text.substr(0, text.find_last_not_of(kPadding) + 1);
}

std::optional<std::string> read_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return std::string(without_padding(value));
}

std::vector<std::string> command_variables() {
  return {"HOLLER_URL",       "HOLLER_USER",      "HOLLER_PASSWORD",  "HOLLER_PASSWORD_FILE",
          "HOLLER_CA_FILE",   "HOLLER_CERT_FILE", "HOLLER_KEY_FILE",  "HOLLER_SERVER_NAME",
          "HOLLER_NAMESPACE", "HOLLER_TOKEN",     "HOLLER_TOKEN_FILE"};
}

bool is_service_link(std::string_view name, std::string_view value) {
  const bool is_address =
      value.starts_with("tcp://") || value.starts_with("udp://") || value.starts_with("sctp://");
  return (name.ends_with("_PORT") && is_address) || name.ends_with("_SERVICE_HOST") ||
         name.ends_with("_SERVICE_PORT") || name.find("_SERVICE_PORT_") != std::string_view::npos ||
         names_port_and_protocol(name);
}

std::vector<std::string> unknown_variables(const std::vector<std::string>& known) {
  const std::vector<std::string> of_command = command_variables();
  std::vector<std::string> names;
  for (char* const* next = environ; *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const std::string name(entry.substr(0, entry.find('=')));
    if (!name.starts_with(kVariablePrefix)) continue;
    const auto value = read_variable(name);
    if (!value || is_service_link(name, *value) || is_set_for_jobs(name)) continue;
    if (std::ranges::count(known, name) + std::ranges::count(of_command, name) == 0) {
      names.push_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> nearest_variable(std::string_view name, std::vector<std::string> known) {
  // The prefix would make all names look alike.
  for (std::string& each : known) each.erase(0, kVariablePrefix.size());
  const auto intended = nearest(name.substr(kVariablePrefix.size()), known);
  return intended ? std::optional(std::string(kVariablePrefix) + *intended) : std::nullopt;
}

}  // namespace holler::usage
