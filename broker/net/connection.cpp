#include "broker/net/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>

#include "broker/net/loop.h"
#include "broker/net/socket.h"

namespace holler::net {
namespace {

constexpr std::size_t kLibeventRead = 4096;
// Reading goes on up to here while the handler waits, so that it can still notice an interrupt.
constexpr std::size_t kReadWhileHolding = 4096;
constexpr std::size_t kLargestWrite = core::kMiB;
constexpr std::size_t kMostPieces = 256;
constexpr core::Duration kLinger = std::chrono::seconds(3);

}  // namespace

Connection::Connection(Loop& loop, Descriptor socket, Handler& handler)
    : loop_(loop),
      handler_(handler),
      events_(own(bufferevent_socket_new(loop.base(), socket.release(), BEV_OPT_CLOSE_ON_FREE))) {
  bufferevent_setcb(
      events_.get(),
      [](bufferevent*, void* self) { static_cast<Connection*>(self)->on_readable(); },
      [](bufferevent*, void* context) {
        auto* self = static_cast<Connection*>(context);
        self->written_ += std::exchange(self->lent_, 0);
        self->schedule();
      },
      [](bufferevent*, short what, void* self) { static_cast<Connection*>(self)->on_event(what); },
      this);
  bufferevent_set_max_single_write(events_.get(), kLargestWrite);
  update_reading();
}

Connection::~Connection() { loop_.held_input_ -= held_; }

int Connection::socket() const { return bufferevent_getfd(events_.get()); }

std::string Connection::peer() const { return peer_text(socket()); }

void Connection::on_readable() {
  if (held_ > 0) {
    offer_input();
    return;
  }
  evbuffer* input = bufferevent_get_input(events_.get());
  char* buffer = loop_.read_buffer_.get();
  auto size = static_cast<std::size_t>(evbuffer_remove(input, buffer, Loop::kReadSize));
  if (size == kLibeventRead && handler_.has_room_for_input()) {
    // libevent meets an end or an error again at its next read.
    const ssize_t more = ::recv(socket(), buffer + size, Loop::kReadSize - size, 0);
    size += static_cast<std::size_t>(std::max<ssize_t>(more, 0));
  }
  if (!is_open()) return;
  const std::size_t used = handler_.on_input({buffer, size});
  if (used == size) ++loop_.reads_;
  if (used < size) evbuffer_prepend(input, buffer + used, size - used);
  after_input(size - used);
}

void Connection::offer_input() {
  evbuffer* input = bufferevent_get_input(events_.get());
  std::size_t size = evbuffer_get_length(input);
  if (is_open()) {
    const auto* bytes = reinterpret_cast<const char*>(evbuffer_pullup(input, -1));
    const std::size_t used = handler_.on_input({bytes, size});
    evbuffer_drain(input, used);
    size -= used;
  }
  after_input(size);
  if (input_ended_ && held_ == 0 && is_open()) handler_.on_input_end();
}

void Connection::after_input(std::size_t held) {
  if (!is_open()) evbuffer_drain(bufferevent_get_input(events_.get()), std::exchange(held, 0));
  loop_.held_input_ += held - std::exchange(held_, held);
  update_reading();
  if (!outbox_.empty()) loop_.answering_.push_back(this);
}

void Connection::on_event(short what) {
  // After a failed write, what the peer sent before it is still there to be read.
  if (what & BEV_EVENT_ERROR) lose_output();
  if (what & BEV_EVENT_READING) {
    input_ended_ = true;
    offer_input();
  }
  schedule();
}

void Connection::set_paused(bool paused) {
  paused_ = paused;
  update_reading();
}

void Connection::update_reading() {
  const bool wanted = !input_ended_ && (!is_open() || (!paused_ && held_ < kReadWhileHolding));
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
  if (state_ == State::kClosing && backlog() == 0) {
    state_ = State::kLingering;
    ::shutdown(socket(), SHUT_WR);
    if (!input_ended_) close_within(kLinger);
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

std::size_t Connection::write_out() {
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

// The bufferevent waits for the socket with one block only, so that the rest can be discarded.
void Connection::lend(core::Block block, std::size_t offset) {
  const std::string_view rest = block.bytes().substr(offset);
  lent_ = rest.size();
  evbuffer_add_reference(
      bufferevent_get_output(events_.get()), rest.data(), rest.size(),
      [](const void*, std::size_t, void* released) { core::Block::adopt(released); },
      std::move(block).release());
}

std::uint64_t Connection::bytes_taken() const {
  const std::size_t unwritten = evbuffer_get_length(bufferevent_get_output(events_.get()));
  return written_ + lent_ - unwritten - bytes_in_flight(socket());
}

void Connection::discard_backlog() {
  outbox_.truncate();
  admit_last_words(socket());
}

void Connection::lose_output() {
  output_lost_ = true;
  outbox_ = {};
  bufferevent_disable(events_.get(), EV_WRITE);
  evbuffer* output = bufferevent_get_output(events_.get());
  evbuffer_unfreeze(output, 1);
  evbuffer_drain(output, std::exchange(lent_, 0));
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

void Connection::abort() {
  if (backlog() > 0) reset_on_close(socket());
  lose_output();
  state_ = State::kClosed;
  schedule();
}

}  // namespace holler::net
