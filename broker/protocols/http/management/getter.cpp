#include "broker/protocols/http/management/getter.h"

#include <algorithm>
#include <utility>

namespace holler::http::management {
namespace {

constexpr std::uint64_t kMaxMessagesOfAGet = 1000;
constexpr std::size_t kMaxBytesOfAGet = 4 * core::kMiB;
constexpr core::Duration kReceiptPollInterval{10};

}  // namespace

Getter::Getter(ApiCall& call, core::Duration timeout)
    : call_(call.shared_from_this()),
      context_(call.context()),
      options_(read_get_options(parse_body(call.body))),
      timeout_(timeout),
      timer_(context_.transport().loop(), [this] { settle_once_received(); }) {
  reject_if(context_.login().choose_namespace(call.vhost->name));
}

void Getter::fetch() {
  const std::size_t max_bytes =
      std::min(kMaxBytesOfAGet, context_.broker().limits.backlog_share() / 16);
  if (held_.size() >= std::min(options_.count, kMaxMessagesOfAGet) ||
      messages_.size() >= max_bytes || is_memory_full_) {
    respond();
    return;
  }
  session::Storage& storage = context_.storage();
  context_.transport().mark_close_orderly();
  storage.submit(
      engine::Get{call_->path.name, kTag},
      [this, before = held_.size()](const engine::Answer& answer) { on_fetched(answer, before); });
}

std::size_t Getter::on_job(const engine::JobDelivery& job) {
  const std::string text = to_text(describe_message(job, options_));
  messages_.reserve(messages_.size() + text.size() + std::string_view(",]\n").size());
  messages_.append(held_.empty() ? "" : ",").append(text);
  is_memory_full_ = context_.flow().set_session_memory(messages_.capacity()).has_value();
  held_.push_back(job.delivery);
  context_.storage().count_jobs_as_unsent();
  return text.size();
}

void Getter::on_fetched(const engine::Answer& answer, std::size_t held_before) {
  if (answer.refusal && held_.empty()) {
    refuse(*answer.refusal);
  } else if (held_.size() > held_before) {
    fetch();
  } else {
    respond();
  }
}

void Getter::respond() {
  session::Storage& storage = context_.storage();
  if (held_.empty()) {
    call_->responder().respond(take_response());
  } else if (options_.action == engine::Settle::Action::kReturn) {
    give_back([this] {
      context_.storage().write_kept_jobs([&] { call_->responder().respond(take_response()); });
    });
  } else if (context_.transport().connection().has_input_ended()) {
    give_back([this] {
      refuse({core::ErrorCode::kSyntax,
              "a client that has closed its side of the connection may be gone, so no message was "
              "removed; keep it open until the response has come, or requeue"});
    });
  } else {
    storage.write_kept_jobs([&] { call_->responder().begin_response(take_response()); });
    last_progress_ = Clock::now();
    timer_.start(core::Duration(1));
  }
}

void Getter::give_back(std::function<void()> then) {
  context_.storage().submit(
      engine::Settle{
          .deliveries = held_, .action = engine::Settle::Action::kReturn, .is_unconfirmed = true},
      [then = std::move(then)](const engine::Answer&) { then(); });
}

// From here on the messages count as the connection's backlog.
Response Getter::take_response() {
  messages_ += "]\n";
  Response response{.body = std::move(messages_)};
  release();
  return response;
}

void Getter::refuse(const core::Error& error) {
  release();
  call_->refuse(error);
}

void Getter::release() {
  std::string().swap(messages_);
  context_.flow().set_session_memory(0);
  call_->end_turn();
}

// Nothing reports when the peer has acknowledged the bytes, so this polls.
void Getter::settle_once_received() {
  session::Transport& transport = context_.transport();
  if (!transport.is_open() || transport.is_closing()) return;
  const net::Connection& connection = transport.connection();
  const std::uint64_t taken = connection.bytes_taken();
  if (std::exchange(bytes_taken_, taken) < taken) last_progress_ = Clock::now();
  if (connection.has_lost_output() || connection.has_input_ended() ||
      Clock::now() - last_progress_ > timeout_) {
    transport.output().abort();
  } else if (!connection.has_peer_received_all()) {
    timer_.start(kReceiptPollInterval);
  } else {
    context_.storage().submit(
        engine::Settle{.deliveries = held_, .action = options_.action},
        [this](const engine::Answer& answer) {
          // An incomplete response tells the client that the messages may still be in the queue.
          const bool has_failed =
              answer.refusal || (answer.results && !answer.results->failures.empty());
          has_failed ? context_.transport().output().abort() : call_->responder().end_response();
        });
  }
}

}  // namespace holler::http::management
