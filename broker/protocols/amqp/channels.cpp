#include <fmt/format.h>

#include "broker/protocols/amqp/session.h"

namespace holler::amqp {
namespace {

using State = Channel::State;

constexpr std::size_t kMethodWork = 2 * core::kKiB;
// No window limits what a get brings, so many channels must not fetch a large message each at once.
constexpr std::size_t kMostGets = 4;

constexpr std::size_t kSmallMethod = core::kKiB;

bool settles(MethodId id) {
  return id == BasicAck::kId || id == BasicNack::kId || id == BasicReject::kId;
}

bool streams(MethodId id) { return is_part_of_publish(id) || settles(id); }

// These do not depend on how the publishes before them fare.
bool manages_consumers(MethodId id) {
  return id == BasicQos::kId || id == BasicConsume::kId || id == BasicCancel::kId;
}

}  // namespace

void Session::take_on_channel(const Frame& frame) {
  if (stage_ != Stage::kRunning) {
    end({Code::kCommandInvalid, "open the connection before a channel"});
    return;
  }
  if (frame.channel > channel_max_) {
    end({Code::kNotAllowed, fmt::format("channels are numbered up to {}", channel_max_),
         frame.method()});
    return;
  }
  Channel& channel = channels_[frame.channel];
  channel.number = frame.channel;
  if (frame.method() == BasicPublish::kId) {
    channel.had_jobs_at_publish = channel.unsettled.size() > 0;
  }
  if (channel.deferred.empty() && !must_wait(channel, frame)) {
    run(channel, frame);
    forget_if_closed(channel);
    return;
  }
  if (may_overtake(channel, frame.method()) && !must_wait(channel, frame)) {
    // The rest of a message may be among the frames that it passes.
    const auto awaits = std::exchange(channel.incoming.awaits, Incoming::Awaits::kMethod);
    run(channel, frame);
    if (channel.state == State::kOpen) channel.incoming.awaits = awaits;
    return;
  }
  deferred_bytes_ -= channel.deferred.memory_used();
  channel.deferred.push(frame);
  deferred_bytes_ += channel.deferred.memory_used();
  behind_.insert(frame.channel);
}

// What may make room passes the publishes that wait for it.
bool Session::may_overtake(const Channel& channel, MethodId id) const {
  if (!is_blocked() || channel.state != State::kOpen || channel.has_given_up ||
      !channel.deferred.has_only_publishes()) {
    return false;
  }
  return manages_consumers(id) || (settles(id) && !channel.settles_after_publishes());
}

bool Session::must_wait(Channel& channel, const Frame& frame) {
  if (channel.awaits_answer || channel.state == State::kEnding) return true;
  const MethodId id = frame.method();
  if (channel.has_given_up) {
    flush();
    return !channel.is_idle();
  }
  if (is_blocked() && channel.state == State::kOpen) {
    const bool commits_messages =
        id == TxCommit::kId && channel.transaction && channel.transaction->bytes > 0;
    const bool is_bulky =
        is_part_of_publish(id) || commits_messages || frame.payload.size() > kSmallMethod;
    if (is_bulky && is_storage_saturated()) return true;
  }
  if (streams(id)) return false;
  flush();
  if (gets_under_way_ >= kMostGets && id == BasicGet::kId) return true;
  return !channel.is_idle() && !(is_blocked() && manages_consumers(id));
}

void Session::catch_up() {
  for (auto number = behind_.begin(); number != behind_.end() && context_.flow().may_continue();) {
    Channel& channel = channels_.at(*number);
    deferred_bytes_ -= channel.deferred.memory_used();
    while (!channel.deferred.empty() && stage_ != Stage::kEnded && context_.flow().may_continue()) {
      const Frame frame = channel.deferred.front();
      if (must_wait(channel, frame)) break;
      run(channel, frame);
      channel.deferred.pop();
    }
    deferred_bytes_ += channel.deferred.memory_used();
    if (channel.deferred.empty()) {
      number = behind_.erase(number);
      forget_if_closed(channel);
    } else {
      ++number;
    }
  }
}

void Session::forget_if_closed(Channel& channel) {
  if (channel.state == State::kClosed && channel.deferred.empty()) {
    channels_.erase(channels_.find(channel.number));
    core::shrink_if_sparse(channels_);
    report_session_memory();
  }
}

void Session::run(Channel& channel, const Frame& frame) {
  Failure failure;
  if (channel.state != State::kOpen) {
    failure = run_while_closed(channel, frame);
  } else if (frame.type == FrameType::kHeader) {
    failure = take_header(channel, frame.payload);
  } else if (frame.type == FrameType::kBody) {
    failure = take_body(channel, frame.payload);
  } else {
    Reader reader(frame.payload);
    channel.method = reader.number<MethodId>();
    failure = run_method(channel, reader.rest());
  }
  count_memory(channel);
  if (!failure) return;
  failure->method = channel.method;
  flush();
  fail(channel, std::move(*failure));
}

template <class... Methods>
bool Session::run_one_of(Channel& channel, std::string_view arguments, Failure& failure) {
  const auto run_as = [&](auto method) {
    failure = decode(arguments, method) ? run(channel, std::as_const(method)) : malformed();
    return true;
  };
  return ((channel.method == Methods::kId && run_as(Methods())) || ...);
}

Failure Session::run_method(Channel& channel, std::string_view arguments) {
  if (channel.incoming.awaits != Incoming::Awaits::kMethod) {
    return Fault{Code::kUnexpectedFrame, "expected the rest of a message, got a method"};
  }
  Failure failure;
  if (run_one_of<BasicPublish, BasicAck, BasicNack, BasicReject>(channel, arguments, failure)) {
    return failure;
  }
  context_.flow().spend(kMethodWork);
  if (run_one_of<BasicGet, BasicQos, BasicConsume, BasicCancel, BasicRecover, BasicRecoverAsync,
                 ConfirmSelect, ChannelFlow, ChannelClose, ExchangeDeclare, ExchangeDelete,
                 ExchangeBind, ExchangeUnbind, QueueDeclare, QueueBind, QueueUnbind, QueuePurge,
                 QueueDelete, TxSelect, TxCommit, TxRollback>(channel, arguments, failure)) {
    return failure;
  }
  switch (channel.method) {
    case ChannelCloseOk::kId:  // Late, after both sides had closed this number at once.
    case BasicCancelOk::kId:   // Some clients answer the broker's cancel.
      return std::nullopt;
    case ChannelOpen::kId:
      return Fault{Code::kChannelError, "second 'channel.open' seen"};
    default:
      return Fault{Code::kCommandInvalid, "that method is unknown, or not for a client's channel"};
  }
}

// Until the client has heard of a close, whatever else it sends is dropped.
Failure Session::run_while_closed(Channel& channel, const Frame& frame) {
  channel.method = frame.method();
  if (channel.method == ChannelCloseOk::kId) {
    channel.state = State::kClosed;
  } else if (channel.state == State::kAwaitingCloseOk) {
    if (channel.method == ChannelClose::kId) write(channel.number, ChannelCloseOk());
  } else if (channel.method == ChannelOpen::kId) {
    context_.flow().spend(kMethodWork);
    if (const auto refusal = report_session_memory()) {
      return Fault{Code::kNotAllowed, "no more channels: " + refusal->text};
    }
    channel.state = State::kOpen;
    channel.serial = ++last_serial_;
    channel.has_given_up = false;
    if (stage_ == Stage::kRunning) unstored_ = 0;
    write(channel.number, ChannelOpenOk());
  } else {
    return Fault{Code::kChannelError, "expected 'channel.open'"};
  }
  return std::nullopt;
}

Failure Session::run(Channel& channel, const ChannelFlow& method) {
  if (!method.active) return Fault{Code::kNotImplemented, "active=false"};
  write(channel.number, ChannelFlowOk{true});
  return std::nullopt;
}

Failure Session::run(Channel& channel, const ChannelClose& /*method*/) {
  if (channel.unstored > 0) channel.fault = unstored_fault(channel.unstored);
  channel.state = State::kEnding;
  continue_ending(channel);
  return std::nullopt;
}

void Session::await(Channel& channel, engine::Order order, Done done) {
  await_any_answer(channel, std::move(order),
                   [this, &channel, done = std::move(done)](const engine::Answer& answer) {
                     if (answer.refusal) {
                       fail(channel, fault_for(*answer.refusal, channel.method));
                     } else {
                       done(answer);
                     }
                   });
}

void Session::await_any_answer(Channel& channel, engine::Order order, Done done) {
  channel.awaits_answer = true;
  context_.storage().submit(std::move(order),
                            [this, &channel, done = std::move(done)](const engine::Answer& answer) {
                              done(answer);
                              channel.awaits_answer = false;
                              continue_ending(channel);
                              forget_if_closed(channel);
                            });
}

void Session::fail(Channel& channel, Fault fault) {
  if (fault.ends_connection()) {
    end(std::move(fault));
  } else if (channel.state == State::kOpen) {
    channel.state = State::kEnding;
    channel.fault = std::move(fault);
    continue_ending(channel);
  }
}

// The close tells of the earliest failure. What storage answers was sent before anything that the
// session has refused meanwhile.
void Session::fail_in_storage(Channel& channel, Fault fault) {
  if (std::exchange(channel.is_fault_from_storage, true)) return;
  if (channel.state == State::kEnding) {
    channel.fault = std::move(fault);
  } else {
    fail(channel, std::move(fault));
  }
}

// The client hears of the end only after its confirms, and when its jobs are back in their queues.
void Session::continue_ending(Channel& channel) {
  if (channel.state != State::kEnding || !channel.is_idle()) return;
  if (std::exchange(channel.is_known_to_engine, false)) {
    await_any_answer(channel, engine::CloseChannel{channel.serial, channel.last_sent},
                     [](const engine::Answer&) {});
    return;
  }
  write_confirms(channel);
  while (!channel.consumers.empty()) remove_consumer(channel.consumers.begin()->second);
  consumers_.erase(channel.getter);
  if (const Failure& fault = channel.fault) {
    write(channel.number, ChannelClose{static_cast<std::uint16_t>(fault->code), fault->reply_text(),
                                       static_cast<std::uint16_t>(fault->method >> 16U),
                                       static_cast<std::uint16_t>(fault->method)});
  }
  if (channel.method == ChannelClose::kId) write(channel.number, ChannelCloseOk());
  // A swap, unlike an assignment, frees the strings.
  Channel fresh{.number = channel.number,
                .state = channel.fault ? State::kAwaitingCloseOk : State::kClosed,
                .counted_input = channel.counted_input,
                .counted_tags = channel.counted_tags};
  std::swap(channel, fresh);
  std::swap(channel.deferred, fresh.deferred);
  count_memory(channel);
}

}  // namespace holler::amqp
