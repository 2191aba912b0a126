#include "broker/net/proxy/proxy_reader.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "broker/net/proxy/proxy_header.h"

namespace holler::net {

void ProxyReader::start(Descriptor socket, OnHeader on_header) {
  const int number = socket.get();
  const auto time_out = [this, number] {
    fail(number, "none came within " + core::format_duration(deadline_));
  };
  PendingSocket& pending = pending_[number];
  pending.on_header = std::move(on_header);
  pending.socket = std::move(socket);
  pending.watch.emplace(loop_, number, [this, number] { read(number); });
  pending.deadline.emplace(loop_, time_out).start(deadline_);
}

void ProxyReader::read(int socket) {
  std::array<char, ProxyHeader::kLargest> buffer{};
  const ssize_t peeked = ::recv(socket, buffer.data(), buffer.size(), MSG_PEEK);
  if (peeked < 0 && errno == EAGAIN) return;
  if (peeked <= 0) {
    pending_.erase(socket);  // Health checks close like this, so do not warn.
    return;
  }
  PendingSocket& pending = pending_.at(socket);
  const std::size_t consumed = pending.bytes.size();
  pending.bytes.append(buffer.data(), static_cast<std::size_t>(peeked));
  const ProxyHeader header = parse_proxy_header(pending.bytes);
  const bool is_complete = header.kind == ProxyHeader::Kind::kComplete;
  ::recv(socket, buffer.data(), (is_complete ? header.size : pending.bytes.size()) - consumed, 0);
  if (is_complete) {
    pending.watch.reset();
    pending.on_header(std::move(pending.socket), header.client);
    pending_.erase(socket);
  } else if (header.kind == ProxyHeader::Kind::kMalformed) {
    fail(socket, "it sent something else");
  }
}

void ProxyReader::fail(int socket, std::string_view reason) {
  constexpr std::string_view kHint =
      "-ERR wrong-protocol this address is among --trusted-proxies, so it must start with a "
      "PROXY header\r\n";
  ::send(socket, kHint.data(), kHint.size(), MSG_NOSIGNAL);
  on_failure_(peer_text(socket), reason);
  pending_.erase(socket);
}

}  // namespace holler::net
