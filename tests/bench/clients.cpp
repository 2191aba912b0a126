#include "tests/bench/clients.h"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

namespace holler::bench {
namespace {

constexpr std::size_t kReadSize = 256 * kKiB;
constexpr std::chrono::seconds kWaitTimeout(10);

// Linux takes ever longer to find a source port once one address has used half of them.
constexpr std::size_t kConnectionsPerAddress = 4000;

}  // namespace

Connection::Connection(Loop& loop, Descriptor socket, Handshake handshake,
                       std::unique_ptr<Session> session)
    : loop_(loop), socket_(std::move(socket)), session_(std::move(session)) {
  if (handshake != Handshake::kNever) tls_.emplace(socket_, handshake);
  epoll_event event{.events = watched_, .data = {.ptr = this}};
  checked(::epoll_ctl(loop_.epoll.get(), EPOLL_CTL_ADD, socket_.get(), &event), "epoll_ctl");
}

std::size_t Connection::publish(std::size_t at_most) {
  std::size_t taken = 0;
  while (flush() && taken < at_most) {
    const Batch batch = session_->publish(at_most - taken);
    if (batch.messages == 0) break;
    unsent_batch_ = batch.bytes;
    taken += batch.messages;
  }
  return taken;
}

void Connection::send(std::string_view commands) {
  session_->output() += commands;
  flush();
}

void Connection::ping() {
  if (session_->ping()) ++loop_.awaited;
  flush();
}

void Connection::set_reading(bool reading) {
  reading_ = reading;
  flush();
}

void Connection::leave() {
  checked(::shutdown(socket_.get(), SHUT_WR), "shutdown");
  leaving_ = true;
  ++loop_.awaited;
}

void Connection::serve(std::uint32_t events) {
  if (events != EPOLLOUT) receive();
  flush();
}

void Connection::receive() {
  std::vector<char>& buffer = loop_.read_buffer;
  const std::size_t kept = unread_.size();
  if (buffer.size() < kept + kReadSize) buffer.resize(kept + kReadSize);
  const std::optional<std::size_t> size = read({&buffer[kept], kReadSize});
  if (!size) {
    if (!leaving_) throw std::runtime_error("the broker closed a connection");
    socket_ = Descriptor(-1);
    --loop_.awaited;
    return;
  }
  std::ranges::copy(unread_, buffer.begin());
  const std::string_view bytes(buffer.data(), kept + *size);

  const std::uint64_t delivered = session_->delivered();
  const std::uint64_t pongs = session_->pongs();
  unread_ = bytes.substr(session_->read(bytes));
  loop_.delivered += session_->delivered() - delivered;
  loop_.awaited -= session_->pongs() - pongs;
}

// Nothing once the broker has closed.
std::optional<std::size_t> Connection::read(std::span<char> room) {
  if (tls_) return tls_->read(room);
  const auto size = checked(::recv(socket_.get(), room.data(), room.size(), MSG_DONTWAIT), "recv");
  return size == 0 ? std::nullopt : std::optional(static_cast<std::size_t>(size));
}

// True if nothing is left to send. A batch that was begun goes first, so that nothing cuts into it.
bool Connection::flush() {
  std::string& output = session_->output();
  std::string_view unsent = output;
  const bool done = write(unsent_batch_) && write(unsent);
  output.erase(0, output.size() - unsent.size());
  watch(!done);
  return done;
}

bool Connection::write(std::string_view& bytes) {
  if (bytes.empty()) return true;
  if (tls_) {
    bytes.remove_prefix(tls_->write(bytes));
    return bytes.empty();
  }
  const auto sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return false;
  bytes.remove_prefix(static_cast<std::size_t>(checked(sent, "send")));
  return bytes.empty();
}

void Connection::watch(bool writing) {
  epoll_event event{.data = {.ptr = this}};
  if (reading_) event.events |= EPOLLIN;
  if (writing) event.events |= EPOLLOUT;
  if (event.events == watched_) return;
  watched_ = event.events;
  checked(::epoll_ctl(loop_.epoll.get(), EPOLL_CTL_MOD, socket_.get(), &event), "epoll_ctl");
}

Connection& Clients::connect(std::unique_ptr<Session> session) {
  Descriptor socket = tcp_socket();
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  switch_on(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
  const auto source =
      static_cast<std::uint32_t>(2 + (connections_.size() / kConnectionsPerAddress));
  Loopback(0, source).bind(socket);
  Loopback(port_).connect(socket);
  return connections_.emplace_back(loop_, std::move(socket), handshake_, std::move(session));
}

bool Clients::poll(std::chrono::milliseconds timeout) {
  const int count = ::epoll_wait(loop_.epoll.get(), events_.data(), kEventsAtOnce,
                                 static_cast<int>(timeout.count()));
  if (count < 0 && errno == EINTR) return true;  // stopped and continued, or a profiler attached
  const auto ready = static_cast<std::size_t>(checked(count, "epoll_wait"));
  for (const epoll_event& event : std::span(events_).first(ready)) {
    static_cast<Connection*>(event.data.ptr)->serve(event.events);
  }
  return ready > 0;
}

void Clients::wait() {
  if (!poll(kWaitTimeout)) {
    throw std::runtime_error("the broker went silent while deliveries or replies were due");
  }
}

void Clients::await_answers() {
  while (loop_.awaited > 0) wait();
}

}  // namespace holler::bench
