#include "client/src/move/old_connection.h"

#include "client/src/errors.h"

namespace holler::detail {

bool OldConnection::receive(const std::function<void(v1::Result&)>& on_result) {
  const auto end = catch_error([&] {
    connection_->poll();
    while (v1::ServerFrame* frame = connection_->next_frame()) {
      if (frame->has_delivery()) subscriptions_.on_old_delivery(*frame->mutable_delivery());
      if (frame->has_result()) on_result(*frame->mutable_result());
    }
  });
  if (end) {
    outbox_.queue()->on_old_connection_ended(*end);
    subscriptions_.on_old_connection_ended();
  }
  subscriptions_.callbacks().wake();
  return !end;
}

void OldConnection::send_pending(bool is_closing) {
  if (sent_goodbye_) return;
  std::string output;
  subscriptions_.take_old_frames(output);
  outbox_.queue()->take_old_frames(output);
  // In this order, because a job stops counting as held when its settlement enters the outbox.
  sent_goodbye_ = is_closing || (!subscriptions_.needs_old_connection() &&
                                 !outbox_.queue()->needs_old_connection());
  if (sent_goodbye_) {
    v1::ClientFrame frame;
    frame.mutable_goodbye();
    wire::append_frame(frame, output);
    subscriptions_.on_left_old_broker();
  }
  connection_->send(output);
}

}  // namespace holler::detail
