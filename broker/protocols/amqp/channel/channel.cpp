#include "broker/protocols/amqp/channel/channel.h"

namespace holler::amqp {
namespace {

// If `id` is one of `Methods`, has `part` run it and returns true.
template <class... Methods>
bool dispatch(auto& part, MethodId id, std::string_view arguments, Failure& failure) {
  const auto run_as = [&](auto method) {
    failure = decode(arguments, method) ? part.run(method) : malformed_frame();
    return true;
  };
  return ((id == Methods::kId && run_as(Methods())) || ...);
}

Error not_transactional() { return {Code::kPreconditionFailed, "channel is not transactional"}; }

}  // namespace

Channel::Channel(ChannelContext context, Batcher& batcher, Blocking& blocking,
                 ConsumerTable& consumers, ConnectionMemory& memory)
    : context_(std::move(context)),
      memory_(memory),
      publisher_(context_, batcher, blocking),
      settlements_(context_, publisher_, batcher, memory),
      consumers_(context_, settlements_, consumers, memory),
      assembler_(context_, batcher.last_metadata(), consumers_.reply_topic()),
      topology_(context_) {}

Failure Channel::run(const Frame& frame, bool overtakes) {
  Failure failure;
  if (frame.type != FrameType::kMethod) {
    failure = take_content(frame);
  } else {
    Reader reader(frame.payload);
    context_.method = reader.number<MethodId>();
    failure = assembler_.expects_content() && !overtakes
                  ? Error{Code::kUnexpectedFrame, "expected the rest of a message, got a method"}
                  : run_method(reader.rest());
  }
  count_memory();
  if (failure) failure->method = context_.method;
  return failure;
}

Failure Channel::run_method(std::string_view arguments) {
  const MethodId id = context_.method;
  Failure failure;
  if (dispatch<BasicPublish>(assembler_, id, arguments, failure) ||
      dispatch<BasicAck, BasicNack, BasicReject>(settlements_, id, arguments, failure)) {
    return failure;
  }
  context_.session().flow().spend(kMethodWork);
  if (dispatch<BasicGet, BasicQos, BasicConsume, BasicCancel>(consumers_, id, arguments, failure) ||
      dispatch<BasicRecover, BasicRecoverAsync>(settlements_, id, arguments, failure) ||
      dispatch<ChannelFlow, ChannelClose, ConfirmSelect, TxSelect, TxCommit, TxRollback>(
          *this, id, arguments, failure) ||
      dispatch<ExchangeDeclare, ExchangeDelete, ExchangeBind, ExchangeUnbind, QueueDeclare,
               QueueBind, QueueUnbind, QueuePurge, QueueDelete>(topology_, id, arguments,
                                                                failure)) {
    return failure;
  }
  // Close-ok comes late if both sides closed this number at once. Some clients answer a cancel.
  if (id == ChannelCloseOk::kId || id == BasicCancelOk::kId) return std::nullopt;
  if (id == ChannelOpen::kId) return Error{Code::kChannelError, "second 'channel.open' seen"};
  return Error{Code::kCommandInvalid, "that method is unknown, or not for a client's channel"};
}

Failure Channel::take_content(const Frame& frame) {
  Failure failure = frame.type == FrameType::kHeader ? assembler_.take_header(frame.payload)
                                                     : assembler_.take_body(frame.payload);
  if (failure || assembler_.expects_content()) return failure;
  IncomingMessage& message = assembler_.message();
  memory_.has_finished_message |= !transaction_;
  failure = transaction_ ? transaction_->hold(message) : publisher_.publish(message);
  message.metadata.reset();
  return failure;
}

Failure Channel::run(const ChannelFlow& method) {
  if (!method.active) return Error{Code::kNotImplemented, "active=false"};
  context_.send(ChannelFlowOk{true});
  return std::nullopt;
}

Failure Channel::run(const ChannelClose& /*method*/) {
  if (publisher_.dropped() > 0) context_.fail(publisher_.dropped_error(publisher_.dropped()));
  context_.close();
  return std::nullopt;
}

Failure Channel::run(const ConfirmSelect& method) {
  if (transaction_)
    return Error{Code::kPreconditionFailed, "cannot switch from tx to confirm mode"};
  publisher_.enable_confirms();
  if (!method.nowait) context_.send(ConfirmSelectOk());
  return std::nullopt;
}

Failure Channel::run(const TxSelect& /*method*/) {
  if (publisher_.confirms().is_enabled()) {
    return Error{Code::kPreconditionFailed, "cannot switch from confirm to tx mode"};
  }
  if (!transaction_)
    transaction_ = std::make_unique<Transaction>(context_, publisher_, settlements_);
  settlements_.begin_transactions();
  context_.send(TxSelectOk());
  return std::nullopt;
}

Failure Channel::run(const TxCommit& /*method*/) {
  if (!transaction_) return not_transactional();
  memory_.has_finished_message |= !publisher_.has_given_up();
  return transaction_->commit();
}

Failure Channel::run(const TxRollback& /*method*/) {
  if (!transaction_) return not_transactional();
  transaction_->roll_back();
  return std::nullopt;
}

void Channel::after_answer() {
  settlements_.send_held();
  count_memory();
}

// The client hears of the close only after its confirms, and when its jobs are back in their
// queues.
bool Channel::finish_closing() {
  if (!is_idle() || !consumers_.close()) return false;
  publisher_.send_ack();
  if (const Failure& error = context_.error()) {
    context_.send(close_method<ChannelClose>(*error, error->reply_text()));
  }
  if (context_.method == ChannelClose::kId) context_.send(ChannelCloseOk());
  memory_.message_bytes -= counted_bytes_;
  settlements_.release_memory();
  return true;
}

void Channel::count_memory() {
  const std::size_t bytes =
      assembler_.memory_used() + (transaction_ ? transaction_->memory_used() : 0);
  memory_.message_bytes += bytes - std::exchange(counted_bytes_, bytes);
}

}  // namespace holler::amqp
