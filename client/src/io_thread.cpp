#include "client/src/io_thread.h"

#include <pthread.h>

#include <csignal>

#include "client/src/errors.h"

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

// Runs `work` and returns what it threw. Running out of memory or threads becomes `limit`.
std::optional<Error> catch_error(auto work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(Error::kLimit, error.what());
  }
}

bool is_refused_login(std::string_view code) {
  return code == Error::kAuth || code == Error::kDenied;
}

// Whether a failure to connect has a more specific cause than "nothing answers there".
bool has_specific_cause(std::string_view code) {
  return is_refused_login(code) || code == Error::kTls || code == Error::kLimit ||
         code == Error::kWrongProtocol;
}

FutureState::Value value_of(v1::Result& result) {
  if (result.has_error()) return to_error(result.error());
  if (result.has_reply()) return BatchCursor(*result.mutable_reply()).message();
  return std::make_shared<v1::Result>(std::move(result));
}

}  // namespace

IoThread::IoThread(std::vector<Url> urls, Options options, std::shared_ptr<Waker> waker,
                   Outbox& outbox, Subscriptions& subscriptions)
    : urls_(std::move(urls)),
      options_(std::move(options)),
      outbox_(outbox),
      subscriptions_(subscriptions),
      loop_(std::move(waker)),
      backoff_(options_.reconnect_delay, options_.max_reconnect_delay, std::random_device()()) {}

void IoThread::start() {
  thread_ = std::thread([this] { run(); });
  first_connection_.get();
}

void IoThread::stop() {
  loop_.stop();
  const std::scoped_lock lock(join_mutex_);
  if (thread_.joinable()) thread_.join();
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
    connection_.reset();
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
  std::string code(Error::kUnreachable);
  std::string causes;
  for (const Url& url : urls_) {
    const auto failure = catch_error([&] { connect_to(url); });
    if (!failure) return;
    if (loop_.is_stopped()) throw closed_error();
    if (has_specific_cause(failure->code()) && !is_refused_login(code)) code = failure->code();
    causes.append(causes.empty() ? "cannot connect to " : ", nor to ").append(to_string(url));
    causes.append(" (").append(failure->text()).append(")");
  }
  throw Error(code, causes);
}

void IoThread::connect_to(const Url& url) {
  std::optional<Error> cause;
  for (const Address& address : resolve(loop_, url, deadline_after(options_.connect_timeout))) {
    const auto failure = catch_error([&] {
      connection_ = std::make_unique<Connection>(loop_, url, address, options_,
                                                 deadline_after(options_.connect_timeout));
    });
    if (!failure) {
      url_ = to_string(url);
      return;
    }
    // Trying the host's other addresses would only add to the broker's count of failed logins.
    if (is_refused_login(failure->code())) throw Error(*failure);
    // Prefer the error from an address that answered.
    if (!cause || cause->code() == Error::kUnreachable || has_specific_cause(failure->code())) {
      cause = failure;
    }
  }
  throw Error(cause.value());
}

// Returns why it gave up, if it did. A refused login may be a mistake that the operator is about to
// fix, so it is retried, but slowly and for a limited time: each try costs the broker a hash.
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
    const bool refused = is_refused_login(failure->code());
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
    while (true) {
      bool delivered = false;
      while (v1::ServerFrame* frame = connection_->next_frame()) {
        delivered = delivered || frame->has_delivery();
        handle(*frame);
      }
      if (delivered) subscriptions_.callbacks().wake();
      send_pending();
      connection_->wait();
    }
  });
}

void IoThread::handle(v1::ServerFrame& frame) {
  if (frame.has_delivery()) {
    subscriptions_.on_delivery(*frame.mutable_delivery(), connection_->frame_size());
  } else if (frame.has_credit()) {
    outbox_.queue()->on_credit(frame.credit().bytes());
  } else if ((frame.result().id() & Subscriptions::kSubscribeId) != 0) {
    if (subscriptions_.on_result(frame.result())) post(Event::Kind::kReconnected);
  } else if (frame.has_result()) {
    const auto call = outbox_.queue()->on_result(frame.result());
    if (call) call->complete(value_of(*frame.mutable_result()));
  }
}

// Reads the outbox's newest id before taking the subscriptions' frames, so that a request cannot
// overtake an earlier cancel().
void IoThread::send_pending() {
  if (sent_goodbye_) return;
  sent_goodbye_ = closing_;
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
}

}  // namespace holler::detail
