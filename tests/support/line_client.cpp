#include "tests/support/line_client.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <stdexcept>
#include <utility>

namespace holler::test {
namespace {

template <typename Value>
void set_option(const Descriptor& socket, int level, int name, const Value& value) {
  checked(::setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

// Chat such as "+OKAY" arrives bare, so a prefix is not enough.
bool begins(std::string_view line, std::string_view word) {
  return line.substr(0, line.find_first_of(" \r")) == word;
}

}  // namespace

LineClient::LineClient(const Endpoint& endpoint, std::optional<int> receive_buffer) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  const auto port = std::to_string(endpoint.port);
  addrinfo* found = nullptr;
  if (::getaddrinfo(endpoint.host.c_str(), port.c_str(), &hints, &found) != 0) {
    throw std::invalid_argument("not an address: " + endpoint.host);
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> address(found, &::freeaddrinfo);
  socket_ =
      Descriptor(checked(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  if (receive_buffer) set_option(socket_, SOL_SOCKET, SO_RCVBUF, *receive_buffer);
  checked(::connect(socket_.get(), address->ai_addr, address->ai_addrlen), "connect");
  if (!endpoint.tls) return;
  tls_ = std::make_unique<TlsCipher>();
  while (send_wire(tls_->encrypt({})) && !tls_->is_ready()) receive();
}

bool LineClient::try_send(std::string_view bytes) {
  return tls_ ? send_wire(tls_->encrypt(bytes)) : send_wire(bytes);
}

bool LineClient::send_wire(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent =
        ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN) {
      return false;
    } else if (!socket_.wait_for(POLLOUT)) {
      throw std::runtime_error("the broker stopped reading");
    }
  }
  return true;
}

void LineClient::send(std::string_view bytes) {
  if (!try_send(bytes)) throw std::runtime_error("the connection broke while sending");
}

bool LineClient::receive() {
  received_.erase(0, std::exchange(consumed_, 0));
  if (!socket_.wait_for(POLLIN)) throw std::runtime_error("the broker sent nothing more");
  static thread_local std::array<char, 65536> buffer;
  const auto count = static_cast<int>(::recv(socket_.get(), buffer.data(), buffer.size(), 0));
  const std::string_view wire(buffer.data(), static_cast<std::size_t>(checked(count, "recv")));
  if (!tls_) {
    received_ += wire;
  } else if (count > 0) {
    tls_->decrypt(wire, received_);
  } else if (!tls_->has_seen_close_notify()) {
    throw std::runtime_error("the broker closed without close_notify");
  }
  return count > 0;
}

std::optional<std::string> LineClient::next_line() {
  auto end = received_.find('\n', consumed_);
  while (end == std::string::npos) {
    const auto searched = received_.size() - consumed_;
    if (!receive()) {
      if (received_.empty()) return std::nullopt;
      throw std::runtime_error("closed in the middle of the line " + received_.substr(0, 80));
    }
    end = received_.find('\n', searched);
  }
  const auto start = std::exchange(consumed_, end + 1);
  return received_.substr(start, end - start);
}

std::string LineClient::read_line() {
  auto line = next_line();
  if (!line) throw std::runtime_error("the broker closed the connection");
  return std::move(*line);
}

std::string LineClient::read_bytes(std::size_t count) {
  while (received_.size() - consumed_ < count) {
    if (!receive()) throw std::runtime_error("the broker closed the connection");
  }
  return received_.substr(std::exchange(consumed_, consumed_ + count), count);
}

Lines LineClient::read_to_end() {
  Lines lines;
  while (auto line = next_line()) lines.push_back(std::move(*line));
  return lines;
}

bool LineClient::at_end() {
  while (consumed_ == received_.size()) {
    if (!receive()) return true;
  }
  return false;
}

std::string LineClient::ask(std::string_view line) {
  send(std::string(line) + '\n');
  return read_line();
}

Lines LineClient::run(std::string_view command) {
  Lines lines;
  for (auto line = ask(command); !begins(line, "+OK"); line = read_line()) {
    if (begins(line, "-ERR")) throw std::runtime_error(std::string(command) + ": " + line);
    lines.push_back(line);
  }
  return lines;
}

Lines LineClient::sync() {
  Lines lines;
  for (auto line = ask("PING"); !begins(line, "PONG"); line = read_line()) {
    lines.push_back(line);
  }
  return lines;
}

void LineClient::half_close() { ::shutdown(socket_.get(), SHUT_WR); }

void LineClient::interrupt() { ::shutdown(socket_.get(), SHUT_RDWR); }

void LineClient::reset() {
  set_option(socket_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  close();
}

}  // namespace holler::test
