#include "broker/net/framed_io.h"

#include <event2/buffer.h>

#include <string>
#include <utility>

namespace holler::net {

FramedIo::FramedIo(Loop& loop, std::unique_ptr<Framing> framing, std::function<bool()> prepare_ping)
    : framing_(std::move(framing)),
      input_(own(evbuffer_new())),
      ping_timer_(loop, [this, prepare_ping = std::move(prepare_ping)] {
        ping_timer_.start(framing_->ping_interval());
        if (prepare_ping()) framing_->ping();
      }) {
  ping_timer_.start(framing_->ping_interval());
}

void FramedIo::receive(std::string_view wire) {
  const std::string bytes = framing_->unwrap(wire);
  if (!bytes.empty()) evbuffer_add(input_.get(), bytes.data(), bytes.size());
}

core::Block FramedIo::next_piece(Outbox& outbox, std::size_t max_size, core::BlockPool& pool) {
  if (pending_output_.empty() && !outbox.empty()) {
    output_ = outbox.pop_joined(max_size, pool);
    pending_output_ = output_.bytes();
  }
  std::string_view bytes = pending_output_.substr(0, max_size);
  bytes = bytes.substr(0, framing_->best_cut(bytes));
  core::Block piece = framing_->wrap(bytes, pool);
  pending_output_.remove_prefix(bytes.size());
  if (pending_output_.empty()) output_ = {};
  return piece;
}

void FramedIo::discard_output() {
  output_ = {};
  pending_output_ = {};
}

}  // namespace holler::net
