#include "broker/net/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>

#include "broker/net/loop.h"
#include "broker/net/socket.h"
#include "client/common/platform.h"

namespace holler::net {
namespace {

constexpr std::size_t kLibeventReadSize = 4096;
// While the handler leaves input unused, reading continues up to this much, so that it can still
// notice an interrupt.
constexpr std::size_t kMaxReadAhead = 4096;
constexpr std::size_t kMaxWriteSize = core::kMiB;
constexpr std::size_t kMaxIovecs = 256;
// Two TLS records, with room for a framing's headers.
constexpr std::size_t kPieceSize = 31 * core::kKiB;
constexpr std::uint32_t kMinChainSize = 1024;  // Of an evbuffer.
constexpr std::size_t kTlsWriteBuffer = 17 * core::kKiB;
constexpr core::Duration kLingerTime = std::chrono::seconds(3);
constexpr core::Duration kWaitForPeerToClose = std::chrono::seconds(1);

}  // namespace

Connection::Connection(Loop& loop, Stream stream, Handler& handler)
    : loop_(loop),
      handler_(handler),
      bufferevent_(std::move(stream.events)),
      uses_tls_(tls_session() != nullptr),
      input_ended_(stream.input_ended) {
  if (stream.proxied_for) {
    loop_.connections().proxied_clients.emplace(this, *stream.proxied_for);
  }
  if (stream.framing) {
    framed_io_ = std::make_unique<FramedIo>(loop_, std::move(stream.framing),
                                            [this] { return backlog() == 0 && accepts_output(); });
  }
  bufferevent_setcb(
      bufferevent_.get(),
      [](bufferevent*, void* self) { static_cast<Connection*>(self)->on_readable(); },
      [](bufferevent*, void* context) {
        auto* self = static_cast<Connection*>(context);
        self->set_pending_write(0);
        self->schedule();
      },
      [](bufferevent*, short what, void* self) { static_cast<Connection*>(self)->on_event(what); },
      this);
  bufferevent_set_max_single_write(bufferevent_.get(), kMaxWriteSize);
  if (uses_tls_) watch_tls_reads();
  update_reading();
  if (input_ended_ || evbuffer_get_length(bufferevent_get_input(bufferevent_.get())) > 0) {
    read_soon();
  }
}

Connection::~Connection() {
  // libevent defers freeing the TLS session until all due reads have run, and each of those may
  // allocate buffers for another partial record. So this one's are freed now.
  if (uses_tls_ && has_partial_record_) {
    SSL_clear(tls_session());
    SSL_free_buffers(tls_session());
    // An evbuffer frees reserved space only when it is drained, so give it a byte to drain.
    evbuffer* input = bufferevent_get_input(bufferevent_.get());
    evbuffer_add(input, "", 1);
    evbuffer_drain(input, evbuffer_get_length(input));
  }
  set_held(0);
  set_pending_write(0);
  loop_.connections().proxied_clients.erase(this);
}

int Connection::socket() const { return bufferevent_getfd(bufferevent_.get()); }

SSL* Connection::tls_session() const { return bufferevent_openssl_get_ssl(bufferevent_.get()); }

std::optional<Address> Connection::proxied_for() const {
  const auto& clients = loop_.connections().proxied_clients;
  const auto found = clients.find(this);
  return found == clients.end() ? std::nullopt : std::optional(found->second);
}

std::string Connection::peer() const {
  const auto client = proxied_for();
  if (!client) return peer_text(socket());
  return client->port() == 0 ? client->host() : client->text();  // HTTP proxies seldom give a port.
}

void Connection::set_proxied_for(const Address& client) {
  loop_.connections().proxied_clients.insert_or_assign(this, client);
}

Address Connection::peer_address() const {
  return proxied_for().value_or(net::peer_address(socket()));
}

evbuffer* Connection::held_input() const {
  return framed_io_ ? framed_io_->input() : bufferevent_get_input(bufferevent_.get());
}

void Connection::read_soon() {
  bufferevent_trigger(bufferevent_.get(), EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}

void Connection::on_readable() {
  if (!framed_io_ && (held_bytes_ > 0 || input_ended_)) {
    offer_input();
    return;
  }
  evbuffer* input = bufferevent_get_input(bufferevent_.get());
  char* buffer = loop_.connections().read_buffer.get();
  auto size = static_cast<std::size_t>(evbuffer_remove(input, buffer, Loop::kReadBufferSize));
  if (size == kLibeventReadSize && !uses_tls_ && held_bytes_ == 0 &&
      handler_.has_room_for_input()) {
    // An end of input or an error is ignored here, since libevent's next read gets it again.
    const ssize_t more = ::recv(socket(), buffer + size, Loop::kReadBufferSize - size, 0);
    size += static_cast<std::size_t>(std::max<ssize_t>(more, 0));
  }
  if (!is_open()) return;
  if (framed_io_) {
    framed_io_->receive({buffer, size});
    if (framed_io_->framing().has_own_output()) schedule();
    offer_input();
    return;
  }
  const std::size_t used = handler_.on_input({buffer, size});
  if (used == size) ++loop_.connections().consumed_reads;
  if (used < size) evbuffer_prepend(input, buffer + used, size - used);
  after_input(size - used);
}

void Connection::offer_input() {
  evbuffer* input = held_input();
  std::size_t size = evbuffer_get_length(input);
  if (is_open()) {
    const auto* bytes = reinterpret_cast<const char*>(evbuffer_pullup(input, -1));
    const std::size_t used = handler_.on_input({bytes, size});
    evbuffer_drain(input, used);
    size -= used;
  }
  after_input(size);
  if (has_input_ended() && held_bytes_ == 0 && is_open()) handler_.on_input_end();
}

void Connection::after_input(std::size_t held) {
  if (state_ >= State::kClosing) evbuffer_drain(held_input(), std::exchange(held, 0));
  set_held(held);
  update_reading();
  if (!outbox_.empty()) loop_.write_first(*this);
}

// An evbuffer keeps its peak capacity until it is empty.
void Connection::set_held(std::size_t held) {
  held_bytes_ = static_cast<std::uint32_t>(held);
  const std::uint32_t memory = held == 0 ? 0 : std::max(held_memory_, held_bytes_ + kMinChainSize);
  loop_.connections().held_input_memory += memory;
  loop_.connections().held_input_memory -= std::exchange(held_memory_, memory);
}

// Tracks partial TLS records, which libevent does not report. It reads only when the socket is
// readable, so a read that would block is in the middle of a record.
void Connection::watch_tls_reads() {
  BIO* wire = SSL_get_rbio(tls_session());
  BIO_set_callback_arg(wire, reinterpret_cast<char*>(this));
  BIO_set_callback_ex(wire,
                      [](BIO* bio, int operation, const char*, std::size_t, int, long, int result,
                         std::size_t*) -> long {
                        if (operation != (BIO_CB_READ | BIO_CB_RETURN)) return result;
                        auto* self = reinterpret_cast<Connection*>(BIO_get_callback_arg(bio));
                        if (self->has_partial_record_ != (result < 0)) {
                          self->has_partial_record_ = result < 0;
                          if (result < 0) self->loop_.count_partial_tls_record();
                          self->schedule();
                        }
                        return result;
                      });
}

void Connection::on_event(short what) {
  // After a failed write, what the peer sent before it is still there to be read.
  if (what & (BEV_EVENT_ERROR | BEV_EVENT_WRITING)) fail_output();
  if (what & BEV_EVENT_READING) {
    input_ended_ = true;
    // With TLS, libevent can report the end before it has stored the last bytes.
    uses_tls_ ? read_soon() : offer_input();
  }
  if (uses_tls_) {
    // With TLS, libevent disables both directions when either ends.
    if (pending_write_ > 0) bufferevent_enable(bufferevent_.get(), EV_WRITE);
    if (is_reading_ && !input_ended_) bufferevent_enable(bufferevent_.get(), EV_READ);
  }
  schedule();
}

void Connection::set_paused(bool paused) {
  is_paused_ = paused;
  update_reading();
}

void Connection::update_reading() {
  const bool should_read =
      !input_ended_ &&
      (state_ >= State::kClosing || (is_open() && !is_paused_ && held_bytes_ < kMaxReadAhead));
  if (should_read == std::exchange(is_reading_, should_read)) return;
  (should_read ? bufferevent_enable : bufferevent_disable)(bufferevent_.get(), EV_READ);
}

bool Connection::accepts_output() {
  if (!is_open() || has_lost_output_) return false;
  if (pending_write_ == 0) schedule();
  return true;
}

void Connection::send(std::string_view bytes) {
  if (accepts_output()) outbox_.push(bytes, loop_.blocks());
}

void Connection::send(std::string_view prefix, const core::Block& body) {
  if (accepts_output()) outbox_.push(prefix, body, loop_.blocks());
}

std::size_t Connection::send_from(Outbox& waiting) {
  Outbox discarded;
  return (accepts_output() ? outbox_ : discarded).take_from(waiting);
}

void Connection::schedule() {
  if (!std::exchange(is_scheduled_, true)) loop_.schedule(*this);
}

// on_closed is called only here, when the loop holds no other pointer to this connection.
std::size_t Connection::service() {
  const std::size_t written = write_out();
  if (state_ >= State::kClosing && held_bytes_ > 0) {
    evbuffer_drain(held_input(), held_bytes_);
    set_held(0);
  }
  if (state_ == State::kHandingOver && backlog() == 0) {
    state_ = State::kClosed;
    if (!has_lost_output_) handler_.on_handed_over(release_stream());
  }
  if (state_ == State::kClosing && backlog() == 0) {
    state_ = State::kLingering;
    if (!peer_closes_first_) end_output();
    if (!input_ended_) close_within(peer_closes_first_ ? kWaitForPeerToClose : kLingerTime);
  }
  if (state_ == State::kLingering && (input_ended_ || has_lost_output_)) state_ = State::kClosed;
  if (state_ == State::kClosed) {
    handler_.on_closed();
  } else {
    is_scheduled_ = false;
    handler_.on_written();
  }
  return written;
}

void Connection::end_output() {
  if (uses_tls_ && !has_lost_output_) {
    lift_unsent_limit(socket());
    SSL_shutdown(tls_session());
    ERR_clear_error();
  }
  ::shutdown(socket(), SHUT_WR);
}

// Leaves a bufferevent without a socket behind, so that later calls are harmless.
Stream Connection::release_stream() {
  bufferevent_setcb(bufferevent_.get(), nullptr, nullptr, nullptr, nullptr);
  set_held(0);
  uses_tls_ = false;
  return {.events = std::exchange(bufferevent_, own(bufferevent_socket_new(loop_.base(), -1, 0))),
          .input_ended = std::exchange(input_ended_, true),
          .proxied_for = proxied_for()};
}

std::size_t Connection::write_out() {
  if (uses_tls_ || framed_io_) return write_in_pieces();
  if (pending_write_ > 0 || outbox_.empty()) return 0;
  std::array<iovec, kMaxIovecs> vectors;  // NOLINT(*-member-init): only the used ones are read.
  std::size_t count = 0;
  std::size_t offered = 0;
  for (const Outbox::Piece& piece : outbox_.pieces()) {
    vectors[count++] = {const_cast<char*>(piece.block.bytes().data()), piece.block.size()};
    offered += piece.block.size();
    if (count == vectors.size() || offered >= kMaxWriteSize) break;
  }
  msghdr message{};
  message.msg_iov = vectors.data();
  message.msg_iovlen = count;
  // After an error the bytes go to the bufferevent, which gets the same error and reports it.
  const ssize_t result = count == 1 ? ::send(socket(), vectors[0].iov_base, offered, MSG_NOSIGNAL)
                                    : ::sendmsg(socket(), &message, MSG_NOSIGNAL);
  const auto written = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  bytes_written_ += written;
  for (std::size_t left = written; !outbox_.empty();) {
    core::Block block = outbox_.pop();
    if (block.size() > left) {
      write_when_ready(std::move(block), left);
      break;
    }
    left -= block.size();
  }
  return written;
}

std::size_t Connection::write_in_pieces() {
  std::size_t written = 0;
  while (pending_write_ == 0 && has_next_piece()) {
    core::Block piece = framed_io_ ? framed_io_->next_piece(outbox_, kPieceSize, loop_.blocks())
                                   : outbox_.pop_joined(kPieceSize, loop_.blocks());
    const std::size_t size = written < kMaxWriteSize ? write_piece(piece.bytes()) : 0;
    written += size;
    if (size < piece.size()) write_when_ready(std::move(piece), size);
  }
  bytes_written_ += written;
  return written;
}

bool Connection::has_next_piece() {
  if (backlog() > 0) return true;
  if (!framed_io_ || has_lost_output_) return false;
  if (state_ == State::kClosing) framed_io_->framing().end_output();
  return framed_io_->framing().has_own_output();
}

// SSL_write takes all or nothing, and must be retried with the same bytes. The bufferevent does
// that retry, and reports any error.
std::size_t Connection::write_piece(std::string_view bytes) {
  if (!uses_tls_) {
    const ssize_t result = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  }
  std::size_t size = 0;
  if (SSL_write_ex(tls_session(), bytes.data(), bytes.size(), &size) == 1) return size;
  ERR_clear_error();
  return 0;
}

// The bufferevent gets only one block at a time, so that the rest of the backlog can still be
// discarded.
void Connection::write_when_ready(core::Block block, std::size_t offset) {
  const std::string_view rest = block.bytes().substr(offset);
  set_pending_write(rest.size());
  evbuffer_add_reference(
      bufferevent_get_output(bufferevent_.get()), rest.data(), rest.size(),
      [](const void*, std::size_t, void* released) { core::Block::adopt(released); },
      std::move(block).release());
}

// The previous pending write has finished or failed, and counts as written either way.
void Connection::set_pending_write(std::size_t size) {
  const std::size_t memory = kMinChainSize + (uses_tls_ ? kTlsWriteBuffer : 0);
  if (pending_write_ > 0) loop_.connections().pending_write_memory -= memory;
  if (size > 0) loop_.connections().pending_write_memory += memory;
  bytes_written_ += std::exchange(pending_write_, size);
}

std::uint64_t Connection::bytes_taken() const {
  if (uses_tls_) {
    return BIO_number_written(SSL_get_wbio(tls_session())) - platform::bytes_in_flight(socket());
  }
  const std::size_t unwritten = evbuffer_get_length(bufferevent_get_output(bufferevent_.get()));
  return bytes_written_ + pending_write_ - unwritten - platform::bytes_in_flight(socket());
}

bool Connection::has_peer_received_all() const {
  return backlog() == 0 && platform::bytes_in_flight(socket()) == 0;
}

void Connection::discard_backlog() {
  outbox_.truncate();
  lift_unsent_limit(socket());
}

void Connection::fail_output() {
  has_lost_output_ = true;
  outbox_ = {};
  if (framed_io_) framed_io_->discard_output();
  bufferevent_disable(bufferevent_.get(), EV_WRITE);
  evbuffer* output = bufferevent_get_output(bufferevent_.get());
  evbuffer_unfreeze(output, 1);
  evbuffer_drain(output, pending_write_);
  set_pending_write(0);
}

void Connection::close() {
  if (!is_open()) return;
  state_ = State::kClosing;
  update_reading();
  schedule();
}

void Connection::close_within(core::Duration deadline) {
  close();
  deadline_ = std::make_unique<Timer>(loop_, [this] { abort(); });
  deadline_->start(deadline);
}

void Connection::hand_over() {
  if (!is_open()) return;
  state_ = State::kHandingOver;
  update_reading();
  schedule();
  close_within(kLingerTime);
}

void Connection::close_now() {
  write_out();
  abort();
}

void Connection::abort() {
  if (backlog() > 0) reset_on_close(socket());
  fail_output();
  state_ = State::kClosed;
  schedule();
}

}  // namespace holler::net
