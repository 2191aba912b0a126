#include "client/src/io_thread.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "client/src/errors.h"
#include "client/src/login/namespace.h"
#include "client/src/net/dial.h"

namespace holler::detail {
namespace {

// Closing sooner could reset the connection before the broker has read the Goodbye.
constexpr Duration kGoodbyeWait = std::chrono::seconds(2);

// libevent's writes can raise SIGPIPE in this thread, and the application's signals belong to its
// own threads.
void block_signals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

FutureState::Value value_of(v1::Result& result) {
  if (result.has_error()) return to_error(result.error());
  if (!result.has_reply()) return std::make_shared<v1::Result>(std::move(result));
  constexpr std::size_t kLongestError = 4096;
  Message reply = BatchCursor(*result.mutable_reply()).message();
  if (!reply.header(kErrorHeader)) return reply;
  return Error(Error::kResponder, reply.payload().substr(0, kLongestError));
}

}  // namespace

IoThread::IoThread(std::vector<Url> urls, Options options, std::shared_ptr<Waker> waker,
                   Outbox& outbox, Subscriptions& subscriptions)
    : urls_(std::move(urls)),
      token_source_(std::exchange(options.get_token, nullptr), waker),
      options_(std::move(options)),
      outbox_(outbox),
      subscriptions_(subscriptions),
      loop_(std::move(waker)),
      backoff_(options_.reconnect_delay, options_.max_reconnect_delay, std::random_device()()),
      token_renewer_(token_source_, subscriptions.callbacks(), options_.max_reconnect_delay) {}

void IoThread::start() {
  thread_ = std::thread([this] { run(); });
  first_connection_.get();
}

void IoThread::stop() {
  loop_.stop();
  std::unique_lock lock(join_mutex_);
  if (thread_.joinable()) thread_.join();
  lock.unlock();
  token_source_.close();
}

void IoThread::post(Event::Kind kind, std::optional<Error> reason) {
  subscriptions_.callbacks().post(Event{kind, url_, std::move(reason)});
}

void IoThread::run() {
  block_signals();
  if (const auto failure = catch_error([&] { connect(); })) {
    first_connection_.complete(*failure);
    return;
  }

  std::optional<Error> failure;
  for (bool is_first = true; !failure; is_first = false) {
    const Deadline start = Clock::now();
    Error reason = run_connection(is_first);
    backoff_.connection_lasted(Clock::now() - start);
    move_schedule_.reset();
    attempt_.reset();
    connection_.reset();
    if (old_connection_) leave_old_connection();
    outbox_.queue()->on_connection_lost();
    subscriptions_.on_disconnected();
    if (closing_) loop_.stop();
    if (sent_goodbye_) reason = closed_error();
    if (!loop_.is_stopped()) post(Event::Kind::kDisconnected, reason);
    outbox_.queue()->on_disconnected(reason);
    failure = options_.reconnect ? reconnect() : reason;
  }
  if (loop_.is_stopped()) failure.reset();
  const Error reason = failure.value_or(closed_error());
  outbox_.close(reason);
  outbox_.queue()->on_closed(reason);
  subscriptions_.on_closed(reason);
  post(Event::Kind::kClosed, failure);
  finished_.complete({});
}

void IoThread::send_goodbye() {
  closing_ = true;
  loop_.waker()->wake();
  if (subscriptions_.is_connected()) finished_.wait_until(deadline_after(kGoodbyeWait));
}

void IoThread::connect() {
  connection_ = dial(loop_, urls_, options_for_login(), Wanted::kAnyBroker);
  url_ = connection_->url();
  // A reload or a new token could give the user another first namespace.
  options_.namespace_name = namespace_of(connection_->welcome());
  token_renewer_.on_connected(connection_->token_end());
  restore_nick(*connection_);
}

void IoThread::restore_nick(Connection& connection) const {
  if (!nick_) return;
  v1::ClientFrame frame;
  *frame.mutable_set_nick() = *nick_;
  connection.send(frame);
}

// A call that hangs cannot be cancelled, so it is reported and then still awaited.
Options IoThread::options_for_login() {
  Options options = options_;
  if (!token_source_.exists()) return options;
  const auto call = token_source_.ask();
  Deadline report_at = deadline_after(options_.connect_timeout);
  while (!call->is_done) {
    if (Clock::now() >= report_at) {
      subscriptions_.callbacks().post(Error(Error::kTimeout, "get_token has not returned yet"));
      report_at = deadline_after(kForever);
    }
    loop_.wait(report_at);
  }
  if (call->failure) throw Error(*call->failure);
  options.password = call->token;
  return options;
}

// Returns why it gave up, if it did. A refused login may be a mistake that the operator is about to
// fix, so it is retried, but slowly and for a limited time: each try costs the broker a hash. A
// token costs none, and the next may be accepted.
std::optional<Error> IoThread::reconnect() {
  std::optional<Deadline> login_deadline;
  std::string last_reported;
  Duration extra_pause{};
  while (true) {
    auto failure = catch_error([&] {
      const Deadline end = deadline_after(extra_pause + backoff_.next());
      do {
        loop_.wait(end);
      } while (Clock::now() < end);
      connect();
    });
    if (!failure || loop_.is_stopped()) return failure;

    if (has_specific_cause(failure->code()) &&
        std::exchange(last_reported, failure->what()) != failure->what()) {
      subscriptions_.callbacks().post(*failure);
    }
    const bool refused = is_refused_login(failure->code()) && !token_source_.exists();
    if (refused && !login_deadline) login_deadline = deadline_after(options_.login_patience);
    if (refused && Clock::now() >= *login_deadline) return failure;
    extra_pause = refused ? backoff_.largest() : Duration::zero();
  }
}

// Returns why the connection ended.
Error IoThread::run_connection(bool is_first) {
  return *catch_error([&] {
    outbox_.queue()->on_connected(url_, connection_->welcome(), ++connection_count_);
    const bool restoring = subscriptions_.on_connected(connection_count_);
    if (is_first) {
      first_connection_.complete({});
    } else if (!restoring) {
      post(Event::Kind::kReconnected);
    }
    if (connection_->welcome().has_draining()) on_draining(connection_->welcome().draining());
    while (true) {
      const Deadline due = exchange_frames();
      const Deadline move_at = next_move().value_or(Deadline::max());
      if (Clock::now() >= move_at) {
        begin_attempt();
      } else {
        loop_.wait(std::min(due, move_at));
      }
    }
  });
}

// Handles what has arrived, and sends what is waiting. Returns by when it must run again.
Deadline IoThread::exchange_frames() {
  connection_->poll();
  bool delivered = false;
  while (v1::ServerFrame* frame = connection_->next_frame()) {
    delivered = delivered || frame->has_delivery();
    handle(*frame, connection_->frame_size());
  }
  if (delivered) subscriptions_.callbacks().wake();
  if (old_connection_ &&
      !old_connection_->receive([this](v1::Result& result) { handle_result(result); })) {
    old_connection_.reset();
  }
  if (attempt_) continue_attempt();
  if (!sent_goodbye_) renew_token();
  send_pending();

  Deadline due = connection_->next_poll();
  if (!sent_goodbye_) due = std::min({due, subscriptions_.next_due(), token_renewer_.next_step()});
  if (attempt_) due = std::min(due, attempt_->next_step());
  if (old_connection_) due = std::min(due, old_connection_->next_poll());
  return due;
}

void IoThread::handle(v1::ServerFrame& frame, std::size_t wire_size) {
  if (frame.has_delivery()) {
    subscriptions_.on_delivery(*frame.mutable_delivery(), wire_size);
  } else if (frame.has_credit()) {
    outbox_.queue()->on_credit(frame.credit().bytes());
  } else if (frame.has_result()) {
    handle_result(*frame.mutable_result());
  } else if (frame.has_draining()) {
    on_draining(frame.draining());
  }
}

void IoThread::handle_result(v1::Result& result) {
  if (result.has_nick() && !result.has_error()) nick_ = result.nick();
  if (result.has_nick() && result.id() == 0) {
    subscriptions_.callbacks().post(to_error(result.error()));  // restore_nick() has failed.
  } else if ((result.id() & Subscriptions::kSubscribeId) != 0) {
    if (subscriptions_.on_result(result)) post(Event::Kind::kReconnected);
  } else if ((result.id() & MoveAttempt::kSwitchoverId) != 0) {
    if (attempt_) attempt_->on_result(result);
  } else if ((result.id() & JobRenewer::kRenewalId) != 0) {
    subscriptions_.on_renewal_result(result);
  } else if ((result.id() & MemoryQueues::kRedeclareId) != 0) {
    subscriptions_.on_redeclaration_result(result);
  } else if ((result.id() & TokenRenewer::kTokenId) != 0) {
    token_renewer_.on_result(result);
  } else if (const auto [call, query] = outbox_.queue()->on_result(result); call) {
    if (!result.has_error()) subscriptions_.on_query_done(query);
    call->complete(value_of(result));
  }
}

// Reads the outbox's newest id before taking the subscriptions' frames, so that a request cannot
// overtake an earlier cancel().
void IoThread::send_pending() {
  if (sent_goodbye_) return;
  const bool is_closing = closing_;
  sent_goodbye_ = is_closing && !attempt_ && !old_connection_;
  const std::uint64_t last_id = outbox_.queue()->prepare_to_send();
  output_.clear();
  subscriptions_.take_frames(output_);
  outbox_.queue()->take_frames(last_id, output_);
  if (sent_goodbye_) {
    v1::ClientFrame frame;
    frame.mutable_goodbye();
    wire::append_frame(frame, output_);
  }
  connection_->send(output_);
  if (old_connection_) old_connection_->send_pending(is_closing);
}

// The old connection gets the token too, because its jobs would be lost with it.
void IoThread::renew_token() {
  auto frame = token_renewer_.step();
  if (!frame) return;
  connection_->send(*frame);
  frame->mutable_renew_token()->set_id(TokenRenewer::kTokenId);
  if (old_connection_) old_connection_->send(*frame);
}

// Outside a cluster, another broker would have other messages and queues, so the client stays.
void IoThread::on_draining(const v1::Draining& warning) {
  if (connection_->welcome().broker() == 0) return;
  move_schedule_.emplace(options_, from_wire_milliseconds(warning.time_left_ms()));
}

std::optional<Deadline> IoThread::next_move() const {
  if (!move_schedule_ || attempt_ || old_connection_ || closing_) return std::nullopt;
  return move_schedule_->next_attempt();
}

// Returns once it has connected to another broker, or has failed to. The present connection is
// served meanwhile.
void IoThread::begin_attempt() {
  if (!outbox_.queue()->can_move() || !subscriptions_.can_move()) {
    move_schedule_->postpone();
    return;
  }
  // The present URL comes last. It is still worth a try, because it may be a load balancer's.
  std::vector<Url> urls = urls_;
  const auto present =
      std::ranges::find_if(urls, [&](const Url& url) { return to_string(url) == url_; });
  std::ranges::rotate(urls, std::next(present));
  const Duration connect_timeout = move_schedule_->connect_timeout();

  std::optional<Error> end;  // Of the present connection.
  loop_.set_background([&] {
    Deadline due;
    if (!end) end = catch_error([&] { due = exchange_frames(); });
    if (end) throw Error(*end);
    return due;
  });
  std::unique_ptr<Connection> next;
  const auto failure = catch_error([&] {
    Options options = options_for_login();
    options.connect_timeout = connect_timeout;
    next = dial(loop_, urls, options, Wanted::kBrokerToMoveTo);
    restore_nick(*next);
  });
  loop_.set_background(nullptr);
  if (end) throw Error(*end);
  if (loop_.is_stopped()) throw closed_error();

  if (!failure) {
    attempt_.emplace(*connection_, std::move(next), outbox_, subscriptions_, *move_schedule_);
  } else if (is_refused_login(failure->code()) && !token_source_.exists()) {
    move_schedule_.reset();  // More tries would only have this address throttled.
  } else {
    move_schedule_->postpone();
  }
}

void IoThread::continue_attempt() {
  const MoveAttempt::Status status = closing_ ? MoveAttempt::Status::kFailed : attempt_->step();
  if (status == MoveAttempt::Status::kUnderWay) return;
  if (status == MoveAttempt::Status::kReady) {
    switch_connections();
  } else {
    attempt_->cancel();
    move_schedule_->postpone();
  }
  attempt_.reset();
}

// The new connection has broken. The old one cannot outlast it, because a later ack there could
// finish a job whose result was lost with the new one. A Goodbye costs jobs no attempt.
void IoThread::leave_old_connection() {
  subscriptions_.drop_prefetched_jobs();  // The new broker may requeue them meanwhile.
  catch_error([&] {
    std::string unsendable;
    outbox_.queue()->set_paused(true);
    const std::uint64_t last_id = outbox_.queue()->prepare_to_send();
    outbox_.queue()->take_frames(last_id, unsendable);
    old_connection_->send_pending(/*is_closing=*/true);
    const Deadline end = deadline_after(kGoodbyeWait);
    while (Clock::now() < end &&
           old_connection_->receive([this](v1::Result& result) { handle_result(result); })) {
      loop_.wait(std::min(end, old_connection_->next_poll()));
    }
  });
  old_connection_.reset();
}

void IoThread::switch_connections() {
  move_schedule_.reset();
  std::unique_ptr<Connection> old = std::exchange(connection_, attempt_->take_connection());
  url_ = connection_->url();
  token_renewer_.on_moved(connection_->token_end());
  outbox_.queue()->on_moved(url_, connection_->welcome(), ++connection_count_);
  std::string last_frames;
  subscriptions_.on_moved(connection_count_, last_frames);
  old->send(last_frames);
  old_connection_.emplace(std::move(old), outbox_, subscriptions_);
  for (auto& [frame, wire_size] : attempt_->take_early_frames()) handle(frame, wire_size);
}

}  // namespace holler::detail
