#include "broker/app/settings/exposure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

namespace holler::app {

std::vector<std::string> check_exposure(const Options& options,
                                        const std::vector<net::Address>& addresses) {
  if (std::ranges::all_of(addresses, &net::Address::is_loopback)) return {};
  const core::Access& access = options.settings.access;
  if (access.users.empty() && !options.allow_anonymous) {
    throw std::runtime_error(fmt::format(
        "{} is not a loopback address, so anyone who reaches it could use the broker; add "
        "[[users]] to a --config file, or --allow-anonymous if that is what you want",
        options.host));
  }

  std::vector<std::string_view> plain;
  for (const Service& service : options.services) {
    if (service.port && !options.tls.covers(service)) plain.push_back(service.protocol.name);
  }
  const auto has_password = [](const core::User& user) { return !user.password_hash.empty(); };
  if (plain.empty() || std::ranges::none_of(access.users, has_password)) return {};
  const std::string danger =
      fmt::format("passwords can cross the network unencrypted, because there is no TLS for {}",
                  fmt::join(plain, ", "));
  if (options.allow_plaintext_logins) return {danger};
  throw std::runtime_error(
      fmt::format("{} is not a loopback address, so {}; start with {} under [tls], or with "
                  "--allow-plaintext-logins if that is what you want",
                  options.host, danger,
                  options.tls.ports.empty() ? "a certificate and key" : "these added to ports"));
}

}  // namespace holler::app
