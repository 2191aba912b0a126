#include "client/cli/credentials.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "client/cli/command.h"
#include "client/common/token.h"
#include "client/common/variables.h"

namespace holler::cli {
namespace {

constexpr const char* kPasswordVariable = "HOLLER_PASSWORD";
constexpr const char* kPasswordFileVariable = "HOLLER_PASSWORD_FILE";
constexpr const char* kTokenVariable = "HOLLER_TOKEN";
constexpr const char* kTokenFileVariable = "HOLLER_TOKEN_FILE";
// At most one of these is used.
constexpr std::array<std::string_view, 4> kSecretVariables{kPasswordVariable, kPasswordFileVariable,
                                                           kTokenVariable, kTokenFileVariable};

// Reading stops well past the longest token, which the library then refuses. `kind` is what the
// file holds.
std::string read_first_line(const std::string& path, const std::string& kind) {
  constexpr std::size_t kMaxBytes = 8192;
  std::ifstream file(path, std::ios::binary);
  std::string line;
  for (char c = 0; line.size() < kMaxBytes && file.get(c) && c != '\n';) line += c;
  // The path may be a token that was given in the wrong place.
  const std::string name = "the " + kind + " file " + (has_token_form(path) ? "eyJ..." : path);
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

// A pipe cannot.
bool can_be_read_again(const std::optional<std::string>& path) {
  return path && std::filesystem::is_regular_file(*path);
}

}  // namespace

struct Credentials::Setting {
  const char* flag;  // Null if there is only the variable.
  const char* variable;
  std::optional<std::string> Credentials::* value;
  const char* help;
};

// The variables differ from hollerd's, whose HOLLER_TLS_KEY is no key for a client. Each must also
// be in usage::command_variables().
std::span<const Credentials::Setting> Credentials::settings() {
  static constexpr std::array<Setting, 10> kAll{{
      {"--namespace", "HOLLER_NAMESPACE", &Credentials::namespace_,
       "The namespace, which may also be the URL's path"},
      {"--user", "HOLLER_USER", &Credentials::user_, "Log in as this user"},
      {"--password", kPasswordVariable, &Credentials::password_,
       "The password, which `ps` shows; prefer the variable"},
      {"--password-file", kPasswordFileVariable, &Credentials::password_file_,
       "Its first line is the password"},
      {nullptr, kTokenVariable, &Credentials::token_, nullptr},  // `ps` would show a flag.
      {"--token-file", kTokenFileVariable, &Credentials::token_file_,
       "Its first line is a token, and is read again before that ends; HOLLER_TOKEN may hold one "
       "instead"},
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
    if (setting.flag == nullptr) continue;
    arguments.optional(setting.flag, this->*setting.value,
                       std::string(setting.help) + " (" + setting.variable + ")");
  }
}

void Credentials::fill_in_missing(const std::string& url) {
  if (user_ && url.find('@') != std::string::npos) {
    throw UsageError("the URL names a user too; take that out, or leave out --user");
  }
  // An unset variable in a script must not lead into the user's first namespace.
  if (namespace_ && usage::without_padding(*namespace_).empty()) {
    throw UsageError("--namespace needs a name; the root is /");
  }
  read_variables();
  read_secret();
}

void Credentials::read_variables() {
  const bool has_secret_flag = password_ || password_file_ || token_file_;
  for (const Setting& setting : settings()) {
    std::optional<std::string>& value = this->*setting.value;
    const bool is_secret = std::ranges::count(kSecretVariables, setting.variable) > 0;
    if (value || (has_secret_flag && is_secret)) continue;
    const std::string text = usage::read_variable(setting.variable).value_or("");
    if (!text.empty()) value = text;
  }
}

void Credentials::read_secret() {
  if (password_ && password_file_) {
    throw UsageError("there is both a password and a password file; give one");
  }
  if (token_ && token_file_) throw UsageError("there is both a token and a token file; give one");
  if ((password_ || password_file_) && (token_ || token_file_)) {
    throw UsageError("there is both a password and a token; give one");
  }
  if (password_) password_ = std::string(usage::without_padding(*password_));
  if (password_file_) password_ = read_first_line(*password_file_, "password");
  if (token_file_) token_ = read_first_line(*token_file_, "token");
  if (token_ && !has_token_form(*token_)) {
    throw std::runtime_error((token_file_ ? "the token file " + *token_file_ : kTokenVariable) +
                             " holds no JSON Web Token");
  }
}

void Credentials::apply_to(Options& options) const {
  options.namespace_name = namespace_.value_or("");
  options.user = user_.value_or("");
  if (can_be_read_again(token_file_)) {
    options.get_token = [path = token_file_.value_or("")] {
      return read_first_line(path, "token");
    };
  } else {
    options.password = token_.value_or(password_.value_or(""));
  }
  options.tls = {.ca_file = ca_file_.value_or(""),
                 .cert_file = cert_file_.value_or(""),
                 .key_file = key_file_.value_or(""),
                 .server_name = server_name_.value_or("")};
}

void Credentials::export_to(Environment& environment) const {
  // A flag may have overridden one of them.
  for (const std::string_view name : kSecretVariables) environment.erase(std::string(name));
  for (const Setting& setting : settings()) {
    const std::optional<std::string>& value = this->*setting.value;
    if (!value) continue;
    const bool is_path = std::string_view(setting.variable).ends_with("_FILE") && !value->empty();
    environment[setting.variable] = is_path ? std::filesystem::absolute(*value).string() : *value;
  }
  // A password or a token stays in its file, if the child can read it there.
  environment.erase(can_be_read_again(password_file_) ? kPasswordVariable : kPasswordFileVariable);
  environment.erase(can_be_read_again(token_file_) ? kTokenVariable : kTokenFileVariable);
}

}  // namespace holler::cli
