#include "broker/protocols/frame/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "broker/core/topic.h"
#include "broker/net/loop.h"
#include "broker/protocols/frame/encoder.h"
#include "broker/protocols/frame/pulse.h"
#include "broker/runtime/client.h"
#include "proto/codec.h"
#include "proto/hello_sniffer.h"
#include "proto/splitter.h"

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;
using Headers = google::protobuf::RepeatedPtrField<v1::Header>;

constexpr core::Duration kHelloDeadline = std::chrono::seconds(5);
constexpr core::Duration kFastestHeartbeat{50};
constexpr core::Duration kSlowestHeartbeat = std::chrono::hours(1);
constexpr std::size_t kLeastCredit = 16 * core::kKiB;
constexpr std::size_t kMostCredit = core::kMiB;
constexpr std::size_t kFrameWork = 2 * core::kKiB;
constexpr std::size_t kLargestReusedFrame = 128 * core::kKiB;

// What the sessions of one shard share.
struct Commons {
  v1::ClientFrame frame;
  std::size_t bytes_since_fresh = 0;
  std::size_t publishers = 0;
};

Refusal pack(const Headers& headers, std::string& packed) {
  for (const v1::Header& header : headers) {
    if (auto refusal = core::append_header(packed, {header.name(), header.value()})) return refusal;
  }
  return std::nullopt;
}

void set_error(v1::Error& out, const Error& error) {
  out.set_code(std::string(core::name(error.code)));
  out.set_text(error.text);
}

void add_count(v1::Result& result, std::string_view name, std::uint64_t value) {
  v1::Count& count = *result.add_counts();
  count.set_name(std::string(name));
  count.set_value(value);
}

class Session final : public runtime::Client {
 public:
  Session(runtime::Shard& shard, net::Descriptor socket, std::shared_ptr<std::vector<Commons>> all)
      : Client(shard, std::move(socket), Pacing::kByCredit),
        commons_(all, &all->at(runtime::shard_of(id()))),
        hello_deadline_(std::make_unique<net::Timer>(loop(), [this] { refuse_protocol(); })) {
    hello_deadline_->start(kHelloDeadline);
  }
  ~Session() override { commons_->publishers -= has_published_ ? 1 : 0; }

 private:
  std::size_t consume(std::string_view input) override;
  void on_end_of_input() override;
  void on_released() override { grant_credit(); }
  void on_closing(bool discard_backlog) override;
  std::size_t write_delivery(core::Delivery& delivery, core::Tag tag) override;
  std::size_t write_reply(std::uint64_t request, const core::Message& reply) override;
  void write_request_failure(std::uint64_t request, const Error& error) override {
    answer(request, error);
  }
  void write_farewell(const Error& error) override;

  void refuse_protocol();
  Refusal handle(const wire::Splitter::Event& event);
  Refusal dispatch(const v1::ClientFrame& frame);
  Refusal greet(const v1::Hello& hello);
  void run(const v1::Publish& frame);
  void run(const v1::Request& frame);
  void run(const v1::Subscribe& frame);
  void run(const v1::Unsubscribe& frame);
  void run(const v1::ListTopics& frame);
  void run(const v1::GetStats& frame);

  void grant_credit();
  void send_within_window(std::string_view head, const core::Block& body);
  void open_window(std::int64_t bytes);
  void answer(std::uint64_t id, const Refusal& refusal);
  std::size_t write(const v1::ServerFrame& frame);
  std::size_t max_frame() const { return settings().limits.max_payload + wire::kFrameAllowance; }

  std::shared_ptr<Commons> commons_;
  wire::Splitter splitter_;
  wire::HelloSniffer sniffer_;
  std::unique_ptr<net::Timer> hello_deadline_;  // Null once greeted.
  std::unique_ptr<Pulse> pulse_;
  std::map<core::Tag, std::string_view> patterns_;
  net::Outbox withheld_;
  std::int64_t credit_ = 0;
  std::int64_t window_ = 0;
  bool has_published_ = false;
};

std::size_t Session::consume(std::string_view input) {
  const std::size_t offered = input.size();
  if (hello_deadline_ && sniffer_.check(input) == wire::HelloSniffer::Verdict::kOther) {
    refuse_protocol();
  }
  if (pulse_) pulse_->heard();
  bool saw_frame = false;
  while (!input.empty() && may_continue()) {
    const auto event = splitter_.next(input, hello_deadline_ ? wire::kMaxHello : max_frame());
    if (event.kind == wire::Splitter::Kind::kNeedMore) break;
    saw_frame = true;
    if (const Refusal refusal = handle(event)) close(*refusal);
  }
  if (!is_open()) splitter_ = {};
  splitter_.release();
  set_unfinished_input(splitter_.unfinished_size(), saw_frame);
  grant_credit();
  return offered - input.size();
}

// In text, for the person who has come here with telnet.
void Session::refuse_protocol() {
  const auto lines = settings().ports.lines;
  send(fmt::format("-ERR {} this port takes Protocol Buffers frames{}\r\n",
                   core::name(ErrorCode::kWrongProtocol),
                   lines ? fmt::format("; telnet to port {}", *lines) : ""));
  close();
}

// A refusal here ends the connection.
Refusal Session::handle(const wire::Splitter::Event& event) {
  if (event.kind == wire::Splitter::Kind::kTooLong || wire::has_too_many_values(event.body)) {
    return Error{ErrorCode::kTooLong,
                 fmt::format("a frame may have {} bytes and {} values, and a Hello {} bytes",
                             max_frame(), wire::kMaxValues, wire::kMaxHello)};
  }
  spend(kFrameWork);
  v1::ClientFrame& frame = commons_->frame;
  Refusal refusal;
  if (!wire::parse(event.body, frame)) {
    refusal = {ErrorCode::kSyntax, "that is no ClientFrame, or a batch's sizes do not add up"};
  } else if (frame.has_hello() != (hello_deadline_ != nullptr)) {
    refusal = {ErrorCode::kSyntax, "Hello comes first, and once"};
  } else if (frame.has_publish() || frame.has_request()) {
    if (credit_ <= 0) refusal = {ErrorCode::kLimit, "publish only while your credit is above 0"};
    credit_ -= static_cast<std::int64_t>(event.wire_size);
    commons_->publishers += std::exchange(has_published_, true) ? 0U : 1U;
  }
  if (!refusal) refusal = dispatch(frame);

  // Each string in a reused frame keeps the largest size that it ever had.
  commons_->bytes_since_fresh += event.wire_size;
  if (event.wire_size > kLargestReusedFrame || commons_->bytes_since_fresh > 4 * core::kMiB) {
    frame.Clear();
    commons_->bytes_since_fresh = 0;
  }
  return refusal;
}

Refusal Session::dispatch(const v1::ClientFrame& frame) {
  switch (frame.kind_case()) {
    case v1::ClientFrame::kHello:
      return greet(frame.hello());
    case v1::ClientFrame::kPublish:
      run(frame.publish());
      break;
    case v1::ClientFrame::kWindow:
      open_window(frame.window().bytes());
      break;
    case v1::ClientFrame::kSubscribe:
      run(frame.subscribe());
      break;
    case v1::ClientFrame::kUnsubscribe:
      run(frame.unsubscribe());
      break;
    case v1::ClientFrame::kRequest:
      run(frame.request());
      break;
    case v1::ClientFrame::kListTopics:
      run(frame.list_topics());
      break;
    case v1::ClientFrame::kGetStats:
      run(frame.get_stats());
      break;
    case v1::ClientFrame::kHeartbeat:
      break;
    case v1::ClientFrame::KIND_NOT_SET:
      return Error{ErrorCode::kSyntax, "this broker does not know that kind of frame"};
  }
  return std::nullopt;
}

Refusal Session::greet(const v1::Hello& hello) {
  if (hello.version() != wire::kVersion) {
    return Error{ErrorCode::kWrongProtocol, fmt::format("this broker speaks {}", wire::kVersion)};
  }
  if (auto refusal = set_name(hello.name())) return refusal;
  hello_deadline_.reset();
  window_ = hello.window() == 0 ? INT64_MAX / 2 : hello.window();
  credit_ = kLeastCredit;

  v1::ServerFrame frame;
  v1::Welcome& welcome = *frame.mutable_welcome();
  if (hello.heartbeat_ms() != 0) {
    const core::Duration interval =
        std::clamp(core::Duration(hello.heartbeat_ms()), kFastestHeartbeat, kSlowestHeartbeat);
    welcome.set_heartbeat_ms(static_cast<std::uint32_t>(interval.count()));
    const auto beat = [this] {
      v1::ServerFrame heartbeat;
      heartbeat.mutable_heartbeat();
      write(heartbeat);
    };
    pulse_ = std::make_unique<Pulse>(loop(), interval, beat, [this] {
      if (is_open()) cut_off({ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
    });
  }
  welcome.set_version(std::string(wire::kVersion));
  welcome.set_release(HOLLER_VERSION);
  welcome.set_credit(kLeastCredit);
  v1::Limits& limits = *welcome.mutable_limits();
  limits.set_max_payload(static_cast<std::uint32_t>(settings().limits.max_payload));
  limits.set_max_frame(static_cast<std::uint32_t>(max_frame()));
  limits.set_max_values(wire::kMaxValues);
  limits.set_max_headers(core::kMaxHeadersSize);
  limits.set_max_subscriptions(static_cast<std::uint32_t>(settings().limits.max_subscriptions));
  write(frame);
  return std::nullopt;
}

void Session::run(const v1::Publish& frame) {
  v1::ServerFrame response;
  std::uint32_t index = 0;
  std::string last_text;
  const auto refuse = [&](const Error& error) {
    auto& refusals = *response.mutable_result()->mutable_refusals();
    v1::Refusal* last = refusals.empty() ? nullptr : &*refusals.rbegin();
    if (last == nullptr || last->first() + last->count() != index || last_text != error.text) {
      // The texts are dropped before they can outgrow a frame.
      constexpr int kMostTexts = 100;
      last_text = error.text;
      last = refusals.Add();
      last->set_first(index);
      set_error(*last->mutable_error(), refusals.size() <= kMostTexts ? error : Error{error.code});
    }
    last->set_count(last->count() + 1);
  };

  for (const v1::Batch& batch : frame.batches()) {
    std::string headers;
    Refusal shared = pack(batch.headers(), headers);
    if (!shared && !batch.reply().empty()) shared = core::check_topic(batch.reply());
    wire::for_each_payload(batch, [&](std::string_view payload) {
      if (shared) {
        refuse(*shared);
      } else if (!publish_more({payload, headers, batch.reply()})) {
        if (auto refusal = publish(batch.topic(), {payload, headers, batch.reply()}))
          refuse(*refusal);
      }
      ++index;
    });
    route();
  }
  if (frame.id() == 0 && !response.has_result()) return;
  response.mutable_result()->set_id(frame.id());
  write(response);
}

void Session::run(const v1::Request& frame) {
  std::string headers;
  Refusal refusal = pack(frame.headers(), headers);
  const core::Duration timeout =
      frame.timeout_ms() == 0 ? core::kDefaultRequestTimeout : core::Duration(frame.timeout_ms());
  if (!refusal) refusal = request(frame.id(), frame.topic(), {frame.payload(), headers}, timeout);
  if (refusal) answer(frame.id(), refusal);
}

void Session::run(const v1::Subscribe& frame) {
  const core::Tag tag = frame.subscription();
  if (tag == core::kUntagged || patterns_.contains(tag)) {
    answer(frame.id(), Error{ErrorCode::kSyntax, "give the subscription an unused number above 0"});
    return;
  }
  const Refusal refusal = subscribe(frame.pattern(), tag);
  if (!refusal && is_open()) patterns_.emplace(tag, lasting_pattern(frame.pattern()));
  answer(frame.id(), refusal);
}

void Session::run(const v1::Unsubscribe& frame) {
  const auto subscription = patterns_.extract(frame.subscription());
  if (subscription.empty()) {
    answer(frame.id(), Error{ErrorCode::kNotSubscribed, "no subscription has that number"});
    return;
  }
  answer(frame.id(), unsubscribe(std::string(subscription.mapped()), subscription.key()));

  v1::ServerFrame end;
  end.mutable_delivery()->set_subscription(subscription.key());
  end.mutable_delivery()->set_ended(true);
  std::string bytes;
  wire::append_frame(end, bytes);
  send_within_window(bytes, loop().blocks().take(0));
}

void Session::run(const v1::ListTopics& frame) {
  if (auto refusal = frame.filter().empty() ? Refusal() : core::check_pattern(frame.filter())) {
    answer(frame.id(), refusal);
    return;
  }
  const Listing listing = list_topics(frame.filter());
  v1::ServerFrame response;
  v1::Result& result = *response.mutable_result();
  result.set_id(frame.id());
  std::size_t size = 0;
  for (const auto& [pattern, subscriptions] : listing.rows) {
    size += pattern.size() + 32;
    if (size < max_frame()) add_count(result, pattern, subscriptions);
  }
  result.set_omitted(listing.omitted + listing.rows.size() -
                     static_cast<std::size_t>(result.counts_size()));
  write(response);
}

void Session::run(const v1::GetStats& frame) {
  v1::ServerFrame response;
  response.mutable_result()->set_id(frame.id());
  for (const auto& [name, value] : statistics()) add_count(*response.mutable_result(), name, value);
  write(response);
}

// Credit is how far a publisher can go once it is told to pause, so many publishers get less each.
void Session::grant_credit() {
  if (!has_published_ || is_held()) return;
  const std::size_t fair =
      settings().limits.backlog_share() / 8 / settings().threads / commons_->publishers;
  const auto full = static_cast<std::int64_t>(std::clamp(fair, kLeastCredit, kMostCredit));
  if (credit_ > full / 4 * 3) return;
  v1::ServerFrame frame;
  frame.mutable_credit()->set_bytes(static_cast<std::uint32_t>(full - credit_));
  credit_ = full;
  write(frame);
}

std::size_t Session::write_delivery(core::Delivery& delivery, core::Tag tag) {
  const core::Block& batches = delivery.encoded(encode_batches);
  const DeliveryHead head(tag, batches.size());
  send_within_window(head.bytes(), batches);
  return head.bytes().size() + batches.size();
}

void Session::send_within_window(std::string_view head, const core::Block& body) {
  if (window_ > 0) {
    window_ -= static_cast<std::int64_t>(head.size() + body.size());
    connection().send(head, body);
    if (pulse_) pulse_->spoke();
  } else {
    withheld_.push(head, body, loop().blocks());
    set_withheld_output(withheld_.size());
  }
}

void Session::open_window(std::int64_t bytes) {
  window_ = std::min(window_ + bytes, INT64_MAX / 2);
  while (window_ > 0 && !withheld_.empty()) {
    window_ -= static_cast<std::int64_t>(connection().send_from(withheld_));
  }
  set_withheld_output(withheld_.size());
}

void Session::on_closing(bool discard_backlog) {
  if (discard_backlog) withheld_ = {};
  open_window(INT64_MAX / 2);
}

std::size_t Session::write_reply(std::uint64_t request, const core::Message& reply) {
  v1::ServerFrame response;
  response.mutable_result()->set_id(request);
  v1::Reply& out = *response.mutable_result()->mutable_reply();
  out.set_payload(std::string(reply.payload));
  out.set_reply(std::string(reply.reply));
  for (std::string_view headers = reply.headers; !headers.empty();) {
    const auto [name, value] = core::take_header(headers);
    v1::Header& header = *out.add_headers();
    header.set_name(std::string(name));
    header.set_value(std::string(value));
  }
  return write(response);
}

void Session::write_farewell(const Error& error) {
  v1::ServerFrame frame;
  set_error(*frame.mutable_goodbye(), error);
  write(frame);
}

void Session::on_end_of_input() {
  if (splitter_.is_mid_frame()) {
    close({ErrorCode::kSyntax, "the last frame was cut short, so it was not run"});
  } else {
    close();
  }
}

void Session::answer(std::uint64_t id, const Refusal& refusal) {
  v1::ServerFrame response;
  response.mutable_result()->set_id(id);
  if (refusal) set_error(*response.mutable_result()->mutable_error(), *refusal);
  write(response);
}

std::size_t Session::write(const v1::ServerFrame& frame) {
  std::string bytes;
  wire::append_frame(frame, bytes);
  send(bytes);
  if (pulse_) pulse_->spoke();
  return bytes.size();
}

}  // namespace

runtime::Broker::MakeSession session_maker(std::size_t shards) {
  return [commons = std::make_shared<std::vector<Commons>>(shards)](runtime::Shard& shard,
                                                                    net::Descriptor socket) {
    return std::make_unique<Session>(shard, std::move(socket), commons);
  };
}

}  // namespace holler::frame
