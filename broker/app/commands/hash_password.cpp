#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#include "broker/app/commands/commands.h"
#include "broker/auth/password.h"
#include "broker/auth/secret.h"
#include "broker/core/access.h"
#include "broker/core/text/text.h"
#include "client/common/token.h"

namespace holler::app {
namespace {

std::string ask_without_echo(const char* prompt) {
  const char* answer = ::getpass(prompt);
  return answer == nullptr ? "" : answer;
}

std::string read_piped_password() {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text(2 * core::kMaxPasswordSize, '\0');  // Enough to see that one is too long.
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (text.ends_with('\n')) text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
  return text;
}

// Refuses a password that some protocol could not carry.
void check_new_password(std::string_view password) {
  if (password.empty() || password.size() > core::kMaxPasswordSize) {
    throw std::runtime_error(fmt::format("a password has 1 to {} bytes, and this one is {}",
                                         core::kMaxPasswordSize,
                                         password.empty() ? "empty" : "longer"));
  }
  if (!core::is_printable(password)) {
    throw std::runtime_error(
        "a password is one line of UTF-8 with no control characters, so that AUTH can carry it");
  }
  if (core::trim_blanks(password) != password) {
    throw std::runtime_error("a password cannot start or end with a blank, which AUTH would drop");
  }
  if (auth::looks_like_secret(password)) {
    throw std::runtime_error(
        "this is a secret; use the secret_hash that `hollerd secret` printed with it");
  }
  if (has_token_form(password)) {
    throw std::runtime_error("this has the form of a token, which needs no hash; see [tokens]");
  }
}

}  // namespace

void hash_password() {
  const bool is_terminal = ::isatty(STDIN_FILENO) == 1;
  std::string password = is_terminal ? ask_without_echo("Password: ") : read_piped_password();
  check_new_password(password);
  if (is_terminal && ask_without_echo("Again: ") != password) {
    throw std::runtime_error("the two passwords differ");
  }
  fmt::print("{}\n", auth::hash_password(password));
}

}  // namespace holler::app
