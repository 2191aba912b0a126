#include "broker/app/ports.h"

#include <fmt/format.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <system_error>

#include "broker/app/settings/table.h"

namespace holler::app {
namespace {

ListeningPort open_port(const Service& service, const Options& options,
                        const std::vector<net::Address>& addresses) {
  try {
    std::vector<net::Descriptor> sockets = net::listen_on(addresses, *service.port);
    const net::Address address = net::local_address(sockets.front().get());
    return {{std::string(service.protocol.name), address.port(), options.tls.covers(service)},
            address,
            std::move(sockets)};
  } catch (const std::system_error& error) {
    const bool blame_host = error.code() == std::errc::address_not_available ||
                            error.code() == std::errc::address_family_not_supported;
    throw std::runtime_error(fmt::format(
        "cannot listen on port {} of {}: {}; choose another with {}", *service.port, options.host,
        error.code().message(), flag_for(blame_host ? "host" : service.protocol.port_key)));
  }
}

std::string shell_quote(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

// A command that stands in for telnet. It trusts the broker's own certificate file, so it works
// whoever has signed that.
std::string openssl_command(const net::Address& address, const Options& options) {
  const std::string host =
      address.is_any() || options.host == "127.0.0.1" ? "localhost" : options.host;
  const bool is_ipv6 = host.find(':') != std::string::npos;
  const bool is_ip = is_ipv6 || host.find_first_not_of("0123456789.") == std::string::npos;
  return fmt::format(
      "openssl s_client -quiet -verify_return_error -verify_{} {} -partial_chain -CAfile {} "
      "-connect {}:{}",
      is_ip ? "ip" : "hostname", host,
      shell_quote(std::filesystem::absolute(options.tls.certificate).string()),
      is_ipv6 ? shell_quote("[" + host + "]") : host, address.port());
}

}  // namespace

std::vector<ListeningPort> open_ports(const Options& options,
                                      const std::vector<net::Address>& addresses) {
  std::vector<ListeningPort> ports;
  for (const Service& service : options.services) {
    if (service.port) ports.push_back(open_port(service, options, addresses));
  }
  return ports;
}

void announce(const std::vector<ListeningPort>& ports, const Options& options, Log& log) {
  std::string ready;
  for (const ListeningPort& port : ports) {
    const bool secure = port.info.tls;
    const std::string place = port.address.text() + (secure ? " with TLS" : "");
    if (port.info.service != options.services.front().protocol.name) {
      log.info(fmt::format("{} on {}", port.info.service, place));
      continue;
    }
    const std::string host = port.address.is_any() ? "localhost" : options.host;
    ready =
        fmt::format("hollerd {} listening on {} - chat with /nick NAME after you connect with: {}",
                    HOLLER_VERSION, place,
                    secure ? openssl_command(port.address, options)
                           : fmt::format("telnet {} {}", host, port.address.port()));
  }
  if (!ready.empty()) log.info(ready);
}

}  // namespace holler::app
