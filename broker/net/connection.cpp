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

constexpr std::size_t kLibeventRead = 4096;
// Reading goes on up to here while the handler waits, so that it can still notice an interrupt.
constexpr std::size_t kReadWhileHolding = 4096;
constexpr std::size_t kLargestWrite = core::kMiB;
constexpr std::size_t kMostPieces = 256;
// Two TLS records, with room for a framing's headers.
constexpr std::size_t kPieceSize = 31 * core::kKiB;
constexpr std::uint32_t kSmallestChain = 1024;  // Of an evbuffer.
constexpr std::size_t kTlsWriteBuffer = 17 * core::kKiB;
constexpr core::Duration kLinger = std::chrono::seconds(3);
constexpr core::Duration kWaitForPeerToClose = std::chrono::seconds(1);

}  // namespace

Connection::Connection(Loop& loop, Stream stream, Handler& handler)
    : loop_(loop),
      handler_(handler),
      events_(std::move(stream.events)),
      secure_(bufferevent_openssl_get_ssl(events_.get()) != nullptr),
      input_ended_(stream.input_ended) {
  if (stream.proxied_for) loop_.proxied_for_.emplace(this, *stream.proxied_for);
  if (stream.framing) {
    framed_ = std::make_unique<Framed>();
    framed_->framing = std::move(stream.framing);
    framed_->input = own(evbuffer_new());
    framed_->ping_timer.emplace(loop_, [this] { ping(); }).start(framed_->framing->ping_interval());
  }
  bufferevent_setcb(
      events_.get(),
      [](bufferevent*, void* self) { static_cast<Connection*>(self)->on_readable(); },
      [](bufferevent*, void* context) {
        auto* self = static_cast<Connection*>(context);
        self->set_lent(0);
        self->schedule();
      },
      [](bufferevent*, short what, void* self) { static_cast<Connection*>(self)->on_event(what); },
      this);
  bufferevent_set_max_single_write(events_.get(), kLargestWrite);
  if (secure_) watch_tls_reads();
  update_reading();
  if (input_ended_ || evbuffer_get_length(bufferevent_get_input(events_.get())) > 0) read_soon();
}

Connection::~Connection() {
  // libevent frees it only after all the reads that are due, each of which may begin another.
  if (secure_ && has_partial_record_) {
    SSL* session = bufferevent_openssl_get_ssl(events_.get());
    SSL_clear(session);
    SSL_free_buffers(session);
    // An empty evbuffer keeps the room that was set aside in it, and a drained one does not.
    evbuffer* input = bufferevent_get_input(events_.get());
    evbuffer_add(input, "", 1);
    evbuffer_drain(input, evbuffer_get_length(input));
  }
  set_held(0);
  set_lent(0);
  loop_.proxied_for_.erase(this);
}

int Connection::socket() const { return bufferevent_getfd(events_.get()); }

std::optional<Address> Connection::proxied_for() const {
  const auto found = loop_.proxied_for_.find(this);
  return found == loop_.proxied_for_.end() ? std::nullopt : std::optional(found->second);
}

std::string Connection::peer() const {
  const auto client = proxied_for();
  if (!client) return peer_text(socket());
  return client->port() == 0 ? client->host() : client->text();  // HTTP proxies seldom give a port.
}

void Connection::set_proxied_for(const Address& client) {
  loop_.proxied_for_.insert_or_assign(this, client);
}

Address Connection::peer_address() const {
  return proxied_for().value_or(net::peer_address(socket()));
}

evbuffer* Connection::held_input() const {
  return framed_ ? framed_->input.get() : bufferevent_get_input(events_.get());
}

void Connection::read_soon() {
  bufferevent_trigger(events_.get(), EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}

void Connection::on_readable() {
  if (!framed_ && (held_ > 0 || input_ended_)) {
    offer_input();
    return;
  }
  evbuffer* input = bufferevent_get_input(events_.get());
  char* buffer = loop_.read_buffer_.get();
  auto size = static_cast<std::size_t>(evbuffer_remove(input, buffer, Loop::kReadSize));
  if (size == kLibeventRead && !secure_ && held_ == 0 && handler_.has_room_for_input()) {
    // libevent meets an end or an error again at its next read.
    const ssize_t more = ::recv(socket(), buffer + size, Loop::kReadSize - size, 0);
    size += static_cast<std::size_t>(std::max<ssize_t>(more, 0));
  }
  if (!is_open()) return;
  if (framed_) {
    unwrap({buffer, size});
    return;
  }
  const std::size_t used = handler_.on_input({buffer, size});
  if (used == size) ++loop_.reads_;
  if (used < size) evbuffer_prepend(input, buffer + used, size - used);
  after_input(size - used);
}

void Connection::unwrap(std::string_view wire) {
  const std::string text = framed_->framing->unwrap(wire);
  if (!text.empty()) evbuffer_add(held_input(), text.data(), text.size());
  if (framed_->framing->has_own_output()) schedule();
  offer_input();
}

void Connection::ping() {
  framed_->ping_timer->start(framed_->framing->ping_interval());
  if (backlog() == 0 && accepts_output()) framed_->framing->ping();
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
  if (has_input_ended() && held_ == 0 && is_open()) handler_.on_input_end();
}

void Connection::after_input(std::size_t held) {
  if (state_ >= State::kClosing) evbuffer_drain(held_input(), std::exchange(held, 0));
  set_held(held);
  update_reading();
  if (!outbox_.empty()) loop_.answering_.push_back(this);
}

// An evbuffer keeps the room of its largest moment until it is empty.
void Connection::set_held(std::size_t held) {
  held_ = static_cast<std::uint32_t>(held);
  const std::uint32_t memory = held == 0 ? 0 : std::max(held_memory_, held_ + kSmallestChain);
  loop_.held_input_ += memory;
  loop_.held_input_ -= std::exchange(held_memory_, memory);
}

// libevent says nothing until a record is whole. It reads only when the socket has something, so a
// read that would block is one in the middle of a record.
void Connection::watch_tls_reads() {
  BIO* wire = SSL_get_rbio(bufferevent_openssl_get_ssl(events_.get()));
  BIO_set_callback_arg(wire, reinterpret_cast<char*>(this));
  BIO_set_callback_ex(wire,
                      [](BIO* bio, int operation, const char*, std::size_t, int, long, int result,
                         std::size_t*) -> long {
                        if (operation != (BIO_CB_READ | BIO_CB_RETURN)) return result;
                        auto* self = reinterpret_cast<Connection*>(BIO_get_callback_arg(bio));
                        if (self->has_partial_record_ != (result < 0)) {
                          self->has_partial_record_ = result < 0;
                          if (result < 0) self->loop_.note_partial_record();
                          self->schedule();
                        }
                        return result;
                      });
}

void Connection::on_event(short what) {
  // After a failed write, what the peer sent before it is still there to be read.
  if (what & (BEV_EVENT_ERROR | BEV_EVENT_WRITING)) lose_output();
  if (what & BEV_EVENT_READING) {
    input_ended_ = true;
    // With TLS, libevent can report the end before it has stored the last bytes.
    secure_ ? read_soon() : offer_input();
  }
  if (secure_) {
    // It has also stopped both directions, whichever ended.
    if (lent_ > 0) bufferevent_enable(events_.get(), EV_WRITE);
    if (reading_ && !input_ended_) bufferevent_enable(events_.get(), EV_READ);
  }
  schedule();
}

void Connection::set_paused(bool paused) {
  paused_ = paused;
  update_reading();
}

void Connection::update_reading() {
  const bool wanted = !input_ended_ && (state_ >= State::kClosing ||
                                        (is_open() && !paused_ && held_ < kReadWhileHolding));
  if (wanted == std::exchange(reading_, wanted)) return;
  (wanted ? bufferevent_enable : bufferevent_disable)(events_.get(), EV_READ);
}

bool Connection::accepts_output() {
  if (!is_open() || output_lost_) return false;
  if (lent_ == 0) schedule();
  return true;
}

void Connection::send(std::string_view bytes) {
  if (accepts_output()) outbox_.push(bytes, loop_.blocks());
}

void Connection::send(std::string_view prefix, const core::Block& body) {
  if (accepts_output()) outbox_.push(prefix, body, loop_.blocks());
}

std::size_t Connection::send_from(Outbox& waiting) {
  Outbox nowhere;
  return (accepts_output() ? outbox_ : nowhere).take_from(waiting);
}

void Connection::schedule() {
  if (!std::exchange(scheduled_, true)) loop_.next_round_.push_back(this);
}

// Closing ends here and nowhere else, when the loop has let go of its last pointer to this.
std::size_t Connection::take_turn() {
  const std::size_t written = write_out();
  if (state_ >= State::kClosing && held_ > 0) {
    evbuffer_drain(held_input(), held_);
    set_held(0);
  }
  if (state_ == State::kHandingOver && backlog() == 0) {
    state_ = State::kClosed;
    if (!output_lost_) handler_.on_handed_over(release_stream());
  }
  if (state_ == State::kClosing && backlog() == 0) {
    state_ = State::kLingering;
    if (!peer_closes_first_) end_output();
    if (!input_ended_) close_within(peer_closes_first_ ? kWaitForPeerToClose : kLinger);
  }
  if (state_ == State::kLingering && (input_ended_ || output_lost_)) state_ = State::kClosed;
  if (state_ == State::kClosed) {
    handler_.on_closed();
  } else {
    scheduled_ = false;
    handler_.on_written();
  }
  return written;
}

void Connection::end_output() {
  if (secure_ && !output_lost_) {
    admit_last_words(socket());
    SSL_shutdown(bufferevent_openssl_get_ssl(events_.get()));
    ERR_clear_error();
  }
  ::shutdown(socket(), SHUT_WR);
}

// A bufferevent without a socket stays behind, so that whatever is still called does no harm.
Stream Connection::release_stream() {
  bufferevent_setcb(events_.get(), nullptr, nullptr, nullptr, nullptr);
  set_held(0);
  secure_ = false;
  return {.events = std::exchange(events_, own(bufferevent_socket_new(loop_.base(), -1, 0))),
          .input_ended = std::exchange(input_ended_, true),
          .proxied_for = proxied_for()};
}

std::size_t Connection::write_out() {
  if (secure_ || framed_) return write_in_pieces();
  if (lent_ > 0 || outbox_.empty()) return 0;
  std::array<iovec, kMostPieces> vectors;  // NOLINT(*-member-init): only the used ones are read.
  std::size_t count = 0;
  std::size_t offered = 0;
  for (const Outbox::Piece& piece : outbox_.pieces()) {
    vectors[count++] = {const_cast<char*>(piece.block.bytes().data()), piece.block.size()};
    offered += piece.block.size();
    if (count == vectors.size() || offered >= kLargestWrite) break;
  }
  msghdr message{};
  message.msg_iov = vectors.data();
  message.msg_iovlen = count;
  // On an error the bufferevent gets the bytes, meets it too, and reports it.
  const ssize_t result = count == 1 ? ::send(socket(), vectors[0].iov_base, offered, MSG_NOSIGNAL)
                                    : ::sendmsg(socket(), &message, MSG_NOSIGNAL);
  const auto written = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  written_ += written;
  for (std::size_t left = written; !outbox_.empty();) {
    core::Block block = outbox_.pop();
    if (block.size() > left) {
      lend(std::move(block), left);
      break;
    }
    left -= block.size();
  }
  return written;
}

std::size_t Connection::write_in_pieces() {
  std::size_t written = 0;
  while (lent_ == 0 && has_next_piece()) {
    core::Block piece = next_piece();
    const std::size_t size = written < kLargestWrite ? write_piece(piece.bytes()) : 0;
    written += size;
    if (size < piece.size()) lend(std::move(piece), size);
  }
  written_ += written;
  return written;
}

bool Connection::has_next_piece() {
  if (backlog() > 0) return true;
  if (!framed_ || output_lost_) return false;
  if (state_ == State::kClosing) framed_->framing->end_output();
  return framed_->framing->has_own_output();
}

core::Block Connection::next_piece() {
  if (!framed_) return outbox_.pop_joined(kPieceSize, loop_.blocks());
  std::string_view& rest = framed_->rest;
  if (rest.empty() && !outbox_.empty()) {
    framed_->output = outbox_.pop_joined(kPieceSize, loop_.blocks());
    rest = framed_->output.bytes();
  }
  std::string_view lines = rest.substr(0, kPieceSize);
  if (const std::size_t end = lines.rfind('\n'); end != std::string_view::npos) {
    lines = lines.substr(0, end + 1);
  }
  core::Block piece = framed_->framing->wrap(lines, loop_.blocks());
  rest.remove_prefix(lines.size());
  if (rest.empty()) framed_->output = {};
  return piece;
}

// OpenSSL takes all or nothing. After nothing it must be given the same bytes again, which the
// bufferevent does, and so it also meets any error.
std::size_t Connection::write_piece(std::string_view bytes) {
  if (!secure_) {
    const ssize_t result = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  }
  std::size_t size = 0;
  SSL* session = bufferevent_openssl_get_ssl(events_.get());
  if (SSL_write_ex(session, bytes.data(), bytes.size(), &size) == 1) return size;
  ERR_clear_error();
  return 0;
}

// The bufferevent waits for the socket with one block only, so that the rest can be discarded.
void Connection::lend(core::Block block, std::size_t offset) {
  const std::string_view rest = block.bytes().substr(offset);
  set_lent(rest.size());
  evbuffer_add_reference(
      bufferevent_get_output(events_.get()), rest.data(), rest.size(),
      [](const void*, std::size_t, void* released) { core::Block::adopt(released); },
      std::move(block).release());
}

// What was lent before has been written, or never will be.
void Connection::set_lent(std::size_t lent) {
  const std::size_t memory = kSmallestChain + (secure_ ? kTlsWriteBuffer : 0);
  if (lent_ > 0) loop_.waiting_writes_ -= memory;
  if (lent > 0) loop_.waiting_writes_ += memory;
  written_ += std::exchange(lent_, lent);
}

std::uint64_t Connection::bytes_taken() const {
  if (secure_) {
    BIO* wire = SSL_get_wbio(bufferevent_openssl_get_ssl(events_.get()));
    return BIO_number_written(wire) - platform::bytes_in_flight(socket());
  }
  const std::size_t unwritten = evbuffer_get_length(bufferevent_get_output(events_.get()));
  return written_ + lent_ - unwritten - platform::bytes_in_flight(socket());
}

void Connection::discard_backlog() {
  outbox_.truncate();
  admit_last_words(socket());
}

void Connection::lose_output() {
  output_lost_ = true;
  outbox_ = {};
  if (framed_) {
    framed_->output = {};
    framed_->rest = {};
  }
  bufferevent_disable(events_.get(), EV_WRITE);
  evbuffer* output = bufferevent_get_output(events_.get());
  evbuffer_unfreeze(output, 1);
  evbuffer_drain(output, lent_);
  set_lent(0);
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
  close_within(kLinger);
}

void Connection::close_now() {
  write_out();
  abort();
}

void Connection::abort() {
  if (backlog() > 0) reset_on_close(socket());
  lose_output();
  state_ = State::kClosed;
  schedule();
}

}  // namespace holler::net
