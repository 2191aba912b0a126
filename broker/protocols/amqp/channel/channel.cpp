#include "broker/protocols/amqp/channel/channel.h"

#include "broker/protocols/amqp/channel/topology.h"

namespace holler::amqp {
namespace {

Error not_transactional() { return {kPreconditionFailed, "channel is not transactional"}; }

}  // namespace

Failure Channel::run(const Frame& frame, bool overtakes) {
  Failure failure;
  if (frame.type != FrameType::kMethod) {
    failure = on_content(frame);
  } else {
    Reader reader(frame.payload);
    context.method = reader.number<MethodId>();
    failure = assembler_.expects_content() && !overtakes
                  ? Error{kUnexpectedFrame, "expected the rest of a message, got a method"}
                  : run_method(reader.rest());
  }
  count_memory();
  if (failure) failure->method = context.method;
  return failure;
}

Failure Channel::run_method(std::string_view arguments) {
  const MethodId id = context.method;
  Failure failure;
  if (dispatch<BasicPublish>(assembler_, id, arguments, failure) ||
      dispatch<BasicAck, BasicNack, BasicReject>(settlements, id, arguments, failure)) {
    return failure;
  }
  context.connection.session.flow().spend(kMethodWork);
  if (dispatch<BasicGet, BasicQos, BasicConsume, BasicCancel>(consumers_, id, arguments, failure) ||
      dispatch<BasicRecover, BasicRecoverAsync>(settlements, id, arguments, failure) ||
      dispatch<ChannelFlow, ChannelClose, ConfirmSelect, TxSelect, TxCommit, TxRollback>(
          *this, id, arguments, failure) ||
      run_topology_method(context, id, arguments, failure)) {
    return failure;
  }
  // A stray close-ok arrives if both sides closed this channel number at once, and some clients
  // answer the broker's basic.cancel.
  if (id == ChannelCloseOk::kId || id == BasicCancelOk::kId) return std::nullopt;
  if (id == ChannelOpen::kId) return Error{kChannelError, "second 'channel.open' seen"};
  return Error{kCommandInvalid, "that method is unknown, or not for a client's channel"};
}

Failure Channel::on_content(const Frame& frame) {
  Failure failure = frame.type == FrameType::kHeader ? assembler_.on_header(frame.payload)
                                                     : assembler_.on_body(frame.payload);
  if (failure || assembler_.expects_content()) return failure;
  IncomingMessage& message = assembler_.message();
  memory_.has_finished_message |= !transaction_;
  failure = transaction_ ? transaction_->add(message) : publisher.publish(message);
  message.metadata.reset();
  return failure;
}

Failure Channel::run(const ChannelFlow& method) {
  if (!method.active) return Error{kNotImplemented, "active=false"};
  context.send(ChannelFlowOk{true});
  return std::nullopt;
}

Failure Channel::run(const ChannelClose& /*method*/) {
  if (publisher.dropped() > 0) context.fail(context.connection.dropped.error(publisher.dropped()));
  context.close();
  return std::nullopt;
}

Failure Channel::run(const ConfirmSelect& method) {
  if (transaction_) return Error{kPreconditionFailed, "cannot switch from tx to confirm mode"};
  publisher.enable_confirms();
  if (!method.nowait) context.send(ConfirmSelectOk());
  return std::nullopt;
}

Failure Channel::run(const TxSelect& /*method*/) {
  if (publisher.confirms().is_enabled()) {
    return Error{kPreconditionFailed, "cannot switch from confirm to tx mode"};
  }
  if (!transaction_) transaction_ = std::make_unique<Transaction>(context, publisher, settlements);
  settlements.begin_transactions();
  context.send(TxSelectOk());
  return std::nullopt;
}

Failure Channel::run(const TxCommit& /*method*/) {
  if (!transaction_) return not_transactional();
  memory_.has_finished_message |= !publisher.is_dropping();
  return transaction_->commit();
}

Failure Channel::run(const TxRollback& /*method*/) {
  if (!transaction_) return not_transactional();
  transaction_->roll_back();
  return std::nullopt;
}

void Channel::after_answer() {
  settlements.send_delayed();
  count_memory();
}

// The client hears of the close only after its confirms, and when its jobs are back in their
// queues.
bool Channel::finish_closing() {
  if (!is_idle() || !consumers_.close()) return false;
  publisher.send_ack();
  if (const Failure& error = context.error()) {
    context.send(close_method<ChannelClose>(*error, error->reply_text()));
  }
  if (context.method == ChannelClose::kId) context.send(ChannelCloseOk());
  memory_.message_bytes -= counted_bytes_;
  settlements.release_memory();
  return true;
}

void Channel::count_memory() {
  const std::size_t bytes =
      assembler_.memory_used() + (transaction_ ? transaction_->memory_used() : 0);
  memory_.message_bytes += bytes - std::exchange(counted_bytes_, bytes);
}

}  // namespace holler::amqp
