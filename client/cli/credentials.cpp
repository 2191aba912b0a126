#include "client/cli/credentials.h"

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "client/cli/command.h"
#include "client/common/variables.h"

namespace holler::cli {
namespace {

constexpr const char* kPasswordVariable = "HOLLER_PASSWORD";
constexpr const char* kPasswordFileVariable = "HOLLER_PASSWORD_FILE";

// The first line. Reading stops well past the longest password, which the library then refuses.
std::string read_password(const std::string& path) {
  constexpr std::size_t kMaxBytes = 1024;
  std::ifstream file(path, std::ios::binary);
  std::string line;
  for (char c = 0; line.size() < kMaxBytes && file.get(c) && c != '\n';) line += c;
  const std::string name = "the password file " + path;
  if (!file && !file.eof()) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + name);
  }
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
    throw std::runtime_error(name + " is UTF-16; save it as UTF-8");
  }
  line = std::string(usage::without_padding(line));  // No password starts or ends with a blank.
  if (line.empty()) throw std::runtime_error(name + " has nothing on its first line");
  return line;
}

}  // namespace

struct Credentials::Setting {
  const char* flag;
  const char* variable;
  std::optional<std::string> Credentials::* value;
  const char* help;
};

// The variables differ from hollerd's, whose HOLLER_TLS_KEY is no key for a client. Each must also
// be in usage::command_variables().
std::span<const Credentials::Setting> Credentials::settings() {
  static constexpr std::array<Setting, 7> kAll{{
      {"--user", "HOLLER_USER", &Credentials::user_, "Log in as this user"},
      {"--password", kPasswordVariable, &Credentials::password_,
       "The password, which `ps` shows; prefer the variable"},
      {"--password-file", kPasswordFileVariable, &Credentials::password_file_,
       "Its first line is the password"},
      {"--ca-file", "HOLLER_CA_FILE", &Credentials::ca_file_,
       "For hollers://, trust these certificates instead of the system's"},
      {"--cert-file", "HOLLER_CERT_FILE", &Credentials::cert_file_, "A client certificate"},
      {"--key-file", "HOLLER_KEY_FILE", &Credentials::key_file_, "Its key"},
      {"--server-name", "HOLLER_SERVER_NAME", &Credentials::server_name_,
       "The name in the broker's certificate, if not the URL's host"},
  }};
  return kAll;
}

void Credentials::declare(Arguments& arguments) {
  for (const Setting& setting : settings()) {
    arguments.optional(setting.flag, this->*setting.value,
                       std::string(setting.help) + " (" + setting.variable + ")");
  }
}

void Credentials::fill_in_missing(const std::string& url) {
  if (user_ && url.find('@') != std::string::npos) {
    throw UsageError("the URL names a user too; take that out, or leave out --user");
  }
  const bool has_password_flag = password_ || password_file_;
  for (const Setting& setting : settings()) {
    std::optional<std::string>& value = this->*setting.value;
    if (value || (has_password_flag && (&value == &password_ || &value == &password_file_))) {
      continue;
    }
    const std::string text = usage::read_variable(setting.variable).value_or("");
    if (!text.empty()) value = text;
  }
  if (password_) password_ = std::string(usage::without_padding(*password_));
  if (!password_file_) return;
  if (password_) throw UsageError("there is both a password and a password file; give one");
  password_ = read_password(*password_file_);
}

void Credentials::apply_to(Options& options) const {
  options.user = user_.value_or("");
  options.password = password_.value_or("");
  options.tls = {.ca_file = ca_file_.value_or(""),
                 .cert_file = cert_file_.value_or(""),
                 .key_file = key_file_.value_or(""),
                 .server_name = server_name_.value_or("")};
}

void Credentials::export_to(Environment& environment) const {
  for (const Setting& setting : settings()) {
    const std::optional<std::string>& value = this->*setting.value;
    if (!value) continue;
    const bool is_path = std::string_view(setting.flag).ends_with("-file") && !value->empty();
    environment[setting.variable] = is_path ? std::filesystem::absolute(*value).string() : *value;
  }
  // A password stays in its file, unless that was a pipe, which cannot be read again.
  const bool in_file = password_file_ && std::filesystem::is_regular_file(*password_file_);
  environment.erase(in_file ? kPasswordVariable : kPasswordFileVariable);
}

}  // namespace holler::cli
