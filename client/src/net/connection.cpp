#include "client/src/net/connection.h"

#include "client/src/errors.h"
#include "client/src/login/namespace.h"

namespace holler::detail {
namespace {

// Not the broker's current limit, because a stored message may date from a higher one.
constexpr std::size_t kLargestFrame = std::size_t{512} * 1024 * 1024 + wire::kFrameAllowance;
constexpr int kMissedHeartbeats = 3;
// The broker's interval between heartbeats while a login waits its turn.
constexpr Duration kWaitingHeartbeat = std::chrono::seconds(1);

Error not_a_broker() {
  return {Error::kWrongProtocol, "what answers there is not the frame port of a Holler broker"};
}

Error with_hint(const Error& error, std::string_view hint) {
  return {error.code(), std::string(error.text()).append("; ").append(hint)};
}

// The broker's other ports answer in text, and name the right one.
void check_not_text(std::string_view input) {
  const std::string prefix = "-ERR " + std::string(Error::kWrongProtocol) + ' ';
  if (input.starts_with(prefix)) {
    input.remove_prefix(prefix.size());
    throw Error(Error::kWrongProtocol, input.substr(0, input.find_first_of("\r\n")));
  }
}

// A TLS alert cannot be mistaken for a frame: its second byte would be a tag for field 0.
void check_not_tls_alert(std::string_view input) {
  if (input.starts_with("\x15\x03")) {
    throw Error(Error::kTls, "that port speaks TLS; write hollers://");
  }
}

// Checked before parsing, because protobuf logs errors about another protocol's bytes.
bool can_be_first_frame(std::string_view body) {
  const int field = body.empty() ? 0 : body.front() / 8;
  return field == v1::ServerFrame::kWelcomeFieldNumber ||
         field == v1::ServerFrame::kHeartbeatFieldNumber ||
         field == v1::ServerFrame::kGoodbyeFieldNumber;
}

}  // namespace

Connection::Connection(EventLoop& loop, const Url& url, const Address& address,
                       const Options& options, Deadline deadline)
    : loop_(loop), url_(to_string(url)), socket_(loop, address, deadline) {
  if (url.tls) socket_.start_tls(loop, options.tls, url.host, deadline);
  send_hello(options);
  try {
    await_welcome(deadline,
                  std::max(options.connect_timeout, kMissedHeartbeats * kWaitingHeartbeat));
  } catch (const Error& error) {
    // Most TLS servers just close the connection when they get plain text.
    if (!url.tls && error.code() == Error::kDisconnected) {
      throw with_hint(error, "a port with TLS takes hollers://");
    }
    throw;
  }
  // An older broker ignores the choice, and would mix this client's messages with the root's.
  if (!options.namespace_name.empty() && namespace_of(welcome_) != options.namespace_name) {
    throw Error(Error::kWrongProtocol, "that broker is too old to have namespaces");
  }
}

void Connection::send_hello(const Options& options) {
  v1::ClientFrame frame;
  v1::Hello& hello = *frame.mutable_hello();
  hello.set_version(std::string(wire::kVersion));
  hello.set_name(options.name);
  hello.set_user(options.user);
  hello.set_password(options.password);
  hello.set_namespace_name(options.namespace_name);
  hello.set_tell_waiting(true);
  hello.set_heartbeat_ms(static_cast<std::uint32_t>(
      std::clamp<Duration::rep>(options.heartbeat.count(), 0, UINT32_MAX)));
  hello.set_window(kInitialWindow);
  send(frame);
}

// A heartbeat says that the login waits its turn. Giving up would only send it to the back.
void Connection::await_welcome(Deadline deadline, Duration patience) {
  while (true) {
    if (next_frame() != nullptr) {
      if (!frame_.has_heartbeat()) break;
      deadline = deadline_after(patience);
      continue;
    }
    if (Clock::now() >= deadline) {
      throw Error(Error::kUnreachable, "the connection was accepted, but no broker answered");
    }
    loop_.wait(deadline);
    read();
    check_not_text(input_);
    check_not_tls_alert(input_);
  }
  // A socket can connect to itself, and its Hello then reads as a Welcome without limits.
  if (!frame_.welcome().has_limits()) throw not_a_broker();
  welcome_ = frame_.welcome();
  max_frame_ = kLargestFrame;
  if (welcome_.has_token_time_left_ms()) {
    token_end_ = deadline_after(from_wire_milliseconds(welcome_.token_time_left_ms()));
  }
}

void Connection::send(std::string_view frames) {
  if (frames.empty()) return;
  socket_.send(frames);
  sent_at_ = Clock::now();
}

void Connection::send(const v1::ClientFrame& frame) {
  std::string bytes;
  wire::append_frame(frame, bytes);
  send(bytes);
}

Deadline Connection::next_poll() const {
  const Duration heartbeat(welcome_.heartbeat_ms());
  if (heartbeat == Duration::zero()) return deadline_after(kForever);
  return std::min(received_at_ + kMissedHeartbeats * heartbeat, sent_at_ + heartbeat / 2);
}

void Connection::poll() {
  if (input_.empty()) read();
  const Duration heartbeat(welcome_.heartbeat_ms());
  if (heartbeat == Duration::zero()) return;
  const Duration max_silence = kMissedHeartbeats * heartbeat;
  const Deadline now = Clock::now();
  if (now >= received_at_ + max_silence) {
    throw Error(Error::kDisconnected,
                "the broker has been silent for " + std::to_string(max_silence.count()) + " ms");
  }
  if (now >= sent_at_ + heartbeat / 2) {
    v1::ClientFrame frame;
    frame.mutable_heartbeat();
    send(frame);
  }
}

void Connection::read() {
  input_ = socket_.receive();
  if (!input_.empty()) received_at_ = Clock::now();
}

v1::ServerFrame* Connection::next_frame() {
  const auto event = splitter_.next(input_, max_frame_);
  if (event.kind == wire::Splitter::Kind::kNeedMore) return nullptr;
  if (event.kind == wire::Splitter::Kind::kTooLong ||
      !(welcome_.has_limits() || can_be_first_frame(event.body)) ||
      !wire::parse(event.body, frame_)) {
    throw not_a_broker();
  }
  if (frame_.has_goodbye()) throw to_error(frame_.goodbye());
  frame_size_ = event.wire_size;
  return &frame_;
}

}  // namespace holler::detail
