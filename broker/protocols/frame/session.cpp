#include "broker/protocols/frame/session.h"

#include <fmt/format.h>

#include <utility>

#include "broker/core/topic/topic.h"
#include "broker/protocols/frame/codec/convert.h"

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kFrameWork = 2 * core::kKiB;
constexpr std::size_t kLargestReusedFrame = 128 * core::kKiB;

session::TopicListing list_topics(session::Admin& admin, std::string_view filter) {
  if (auto refusal = filter.empty() ? std::nullopt : core::check_pattern(filter)) return {refusal};
  return admin.list_topics(filter);
}

}  // namespace

Session::Session(session::SessionContext& context)
    : context_(context), shared_([] {
        thread_local auto state = std::make_shared<ThreadState>();
        return state;
      }()) {}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  session::FlowControl& flow = context_.flow();
  handshake_.check_protocol(input);
  if (writer_.heartbeat() && (suspended_ || !input.empty())) writer_.heartbeat()->on_received();
  if (suspended_) continue_suspended();
  bool saw_frame = false;
  while (!input.empty() && flow.may_continue() && !suspended_) {
    const auto event =
        splitter_.next(input, handshake_.awaits_hello() ? wire::kMaxHello : writer_.max_frame());
    if (event.kind == wire::Splitter::Kind::kNeedMore) break;
    saw_frame = true;
    if (const Refusal refusal = handle(event)) context_.transport().close(*refusal);
  }
  if (suspended_ && !must_wait_for_storage(suspended_->frame)) flow.resume_later();
  splitter_.release();
  flow.set_unfinished_input(suspended_ ? suspended_->memory : splitter_.unfinished_size(),
                            saw_frame);
  grant_credit();
  return offered - input.size();
}

Refusal Session::handle(const wire::Splitter::Event& event) {
  if (event.kind == wire::Splitter::Kind::kTooLong || wire::has_too_many_values(event.body)) {
    return Error{ErrorCode::kTooLong,
                 fmt::format("a frame may have {} bytes and {} values, and a Hello {} bytes",
                             writer_.max_frame(), wire::kMaxValues, wire::kMaxHello)};
  }
  context_.flow().spend(kFrameWork);
  v1::ClientFrame& frame = shared_->frame;
  Refusal refusal;
  if (!wire::parse(event.body, frame)) {
    refusal = {ErrorCode::kSyntax, "that is no ClientFrame, or a batch's sizes do not add up"};
  } else if (frame.has_hello() != handshake_.awaits_hello()) {
    refusal = {ErrorCode::kSyntax, "Hello comes first, and once"};
  } else if ((frame.has_publish() || frame.has_request()) && !credit_.spend(event.wire_size)) {
    refusal = {ErrorCode::kLimit, "publish only while your credit is above 0"};
  } else {
    refusal = dispatch(frame);
  }

  // Each string in a reused frame keeps the largest capacity that it ever had.
  shared_->bytes_since_clear += event.wire_size;
  if (event.wire_size > kLargestReusedFrame || shared_->bytes_since_clear > 4 * core::kMiB) {
    frame.Clear();
    shared_->bytes_since_clear = 0;
  }
  return refusal;
}

Refusal Session::dispatch(v1::ClientFrame& frame) {
  if (must_wait_for_storage(frame)) {
    suspend(frame, std::nullopt);
    return std::nullopt;
  }
  switch (frame.kind_case()) {
    case v1::ClientFrame::kHello:
      return handshake_.run(frame.hello(), *this);
    case v1::ClientFrame::kPublish:
    case v1::ClientFrame::kSettle:
      results_.begin_frame(frame.has_publish() ? frame.publish().id() : frame.settle().id());
      if (Cursor next; !run_items(frame, next)) suspend(frame, next);
      break;
    case v1::ClientFrame::kRequest:
      publisher_.request(frame.request());
      break;
    case v1::ClientFrame::kWindow:
      writer_.open_window(frame.window().bytes());
      break;
    case v1::ClientFrame::kSubscribe:
      subscriptions_.subscribe(frame.subscribe());
      break;
    case v1::ClientFrame::kConsume:
      subscriptions_.consume(frame.consume());
      break;
    case v1::ClientFrame::kUnsubscribe:
      subscriptions_.unsubscribe(frame.unsubscribe());
      break;
    case v1::ClientFrame::kListTopics:
      writer_.write(result_frame(frame.list_topics().id(),
                                 list_topics(context_.admin(), frame.list_topics().filter()),
                                 writer_.max_frame()));
      break;
    case v1::ClientFrame::kGetStats:
      writer_.write(result_frame(frame.get_stats().id(), context_.admin().statistics()));
      break;
    case v1::ClientFrame::kGoodbye:
      context_.transport().mark_close_orderly();
      context_.transport().close();
      break;
    case v1::ClientFrame::kHeartbeat:
      break;
    default:
      if (queues_.run(frame)) break;
      return Error{ErrorCode::kSyntax, "this broker does not know that kind of frame"};
  }
  return std::nullopt;
}

bool Session::run_items(const v1::ClientFrame& frame, Cursor& next) {
  const bool is_done = frame.has_publish() ? publisher_.publish(frame.publish(), next)
                                           : queues_.settle(frame.settle(), next.item);
  if (is_done) results_.end_frame();
  return is_done;
}

// A connection's frames take effect in order, although storage answers later.
bool Session::must_wait_for_storage(const v1::ClientFrame& frame) const {
  if (frame.has_publish() || frame.has_request()) return queues_.is_changing_routes();
  return frame.has_unsubscribe() && subscriptions_.is_pending(frame.unsubscribe().subscription());
}

void Session::suspend(v1::ClientFrame& frame, std::optional<Cursor> next) {
  // A parsed batch or header takes far more memory than its bytes on the wire.
  constexpr int kBytesPerObject = 200;
  int objects = frame.request().headers_size();
  int numbers = frame.settle().jobs_size();
  for (const v1::Batch& batch : frame.publish().batches()) {
    objects += 1 + batch.headers_size();
    numbers += batch.sizes_size();
  }
  const std::size_t memory =
      frame.ByteSizeLong() + static_cast<std::size_t>(kBytesPerObject * objects + 8 * numbers);
  suspended_ = std::make_unique<Suspended>(Suspended{std::move(frame), next, memory});
}

void Session::continue_suspended() {
  if (suspended_->next) {
    if (run_items(suspended_->frame, *suspended_->next)) suspended_.reset();
  } else if (!must_wait_for_storage(suspended_->frame)) {
    const std::unique_ptr<Suspended> resumed = std::move(suspended_);
    dispatch(resumed->frame);
  }
}

void Session::grant_credit() {
  if (context_.flow().is_paused()) return;
  const session::BrokerInfo& broker = context_.broker();
  if (const auto bytes = credit_.refill(broker.limits.backlog_share() / 8 / broker.threads)) {
    v1::ServerFrame frame;
    frame.mutable_credit()->set_bytes(bytes);
    writer_.write(frame);
  }
}

void Session::on_login(const Refusal& refusal) {
  if (refusal) {
    context_.transport().close(*refusal);
    return;
  }
  handshake_.finish([this] {
    if (context_.flow().is_input_suspended() || suspended_) {
      writer_.heartbeat()->on_received();  // The silence is the broker's doing.
    } else if (context_.transport().is_open()) {
      context_.transport().cut_off({ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
    }
  });
}

void Session::on_end_of_input() {
  if (suspended_) return;
  if (splitter_.is_mid_frame()) {
    context_.transport().close(
        {ErrorCode::kSyntax, "the last frame was cut short, so it was not run"});
  } else {
    context_.transport().close();
  }
}

void Session::write_final_error(const Error& error) {
  v1::ServerFrame frame;
  set_error(*frame.mutable_goodbye(), error);
  writer_.write(frame);
}

void Session::on_closed() {
  std::exchange(splitter_, {});  // An assignment would keep its buffer.
  suspended_.reset();
  results_.clear();
}

}  // namespace holler::frame
