#include "client/src/link.h"

#include <pthread.h>

#include <csignal>

namespace holler::detail {
namespace {

// Closing sooner could reset the connection before the broker has read the Goodbye.
constexpr Duration kGoodbyeWait = std::chrono::seconds(2);

// libevent's writes can raise SIGPIPE, which goes to the thread that wrote and so stays pending
// here. The application's signals go to its own threads.
void block_signals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

// The failure that ended `work`, if any. Running out of memory or threads is one too.
std::optional<Error> failure_of(auto work) {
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

// Whether a failure to connect says more than that no broker is there.
bool is_telling(std::string_view code) {
  return is_refused_login(code) || code == Error::kTls || code == Error::kLimit ||
         code == Error::kWrongProtocol;
}

}  // namespace

Link::Link(std::vector<Url> urls, Options options, std::shared_ptr<Doorbell> doorbell,
           Outbox& outbox, Subscriptions& subscriptions)
    : urls_(std::move(urls)),
      options_(std::move(options)),
      outbox_(outbox),
      subscriptions_(subscriptions),
      loop_(std::move(doorbell)),
      backoff_(options_.reconnect_delay, options_.max_reconnect_delay, std::random_device()()) {}

void Link::run() {
  block_signals();
  if (const auto failure = failure_of([&] { connect(); })) {
    first_connection_.settle(*failure);
    return;
  }

  std::optional<Error> failure;
  for (bool is_first = true; !failure; is_first = false) {
    const Deadline start = Clock::now();
    Error reason = converse(is_first);
    backoff_.connection_lasted(Clock::now() - start);
    connection_.reset();
    outbox_.on_broken();
    subscriptions_.on_disconnected();
    if (leaving_) loop_.stop();
    if (said_goodbye_) reason = closed_error();
    if (!loop_.is_stopped()) subscriptions_.report(Event{Event::Kind::kDisconnected, url_, reason});
    outbox_.on_disconnected(reason);
    failure = options_.reconnect ? reconnect() : reason;
  }
  if (loop_.is_stopped()) failure.reset();
  outbox_.on_closed(failure.value_or(closed_error()));
  subscriptions_.on_closed(failure.value_or(closed_error()));
  subscriptions_.report(Event{Event::Kind::kClosed, url_, failure});
  end_.settle({});
}

void Link::say_goodbye() {
  leaving_ = true;
  loop_.doorbell()->ring();
  if (subscriptions_.is_connected()) end_.wait_until(after(kGoodbyeWait));
}

void Link::connect() {
  std::string code(Error::kUnreachable);
  std::string causes;
  for (const Url& url : urls_) {
    const auto failure = failure_of([&] { connect_to(url); });
    if (!failure) return;
    if (loop_.is_stopped()) throw closed_error();
    if (is_telling(failure->code()) && !is_refused_login(code)) code = failure->code();
    causes.append(causes.empty() ? "cannot connect to " : ", nor to ").append(to_string(url));
    causes.append(" (").append(failure->text()).append(")");
  }
  throw Error(code, causes);
}

void Link::connect_to(const Url& url) {
  std::optional<Error> cause;
  for (const Address& address : resolve(loop_, url, after(options_.connect_timeout))) {
    const auto failure = failure_of(
        [&] { connection_ = std::make_unique<Connection>(loop_, url, address, options_); });
    if (!failure) {
      url_ = to_string(url);
      return;
    }
    // Its other addresses would only count the same failure again.
    if (is_refused_login(failure->code())) throw Error(*failure);
    // An address that answered says more than one where nothing listens.
    if (!cause || cause->code() == Error::kUnreachable || is_telling(failure->code()))
      cause = failure;
  }
  throw Error(cause.value());
}

// Returns why it gave up, if it did. A refused login may be a slip that the operator is about to
// mend, so it is tried again, but slowly and not for ever: each try costs the broker a hash.
std::optional<Error> Link::reconnect() {
  std::optional<Deadline> patience_ends;
  std::string reported;
  Duration extra_pause{};
  while (true) {
    auto failure = failure_of([&] {
      const Deadline end = after(extra_pause + backoff_.next());
      do {
        loop_.wait(end);
      } while (Clock::now() < end);
      connect();
    });
    if (!failure || loop_.is_stopped()) return failure;

    if (is_telling(failure->code()) &&
        std::exchange(reported, failure->what()) != failure->what()) {
      subscriptions_.report(*failure);
    }
    const bool refused = is_refused_login(failure->code());
    if (refused && !patience_ends) patience_ends = after(options_.login_patience);
    if (refused && Clock::now() >= *patience_ends) return failure;
    extra_pause = refused ? backoff_.largest() : Duration::zero();
  }
}

// Returns why the connection ended.
Error Link::converse(bool is_first) {
  return *failure_of([&] {
    outbox_.on_connected(url_, connection_->welcome(), ++connections_);
    const bool restoring = subscriptions_.on_connected(connections_);
    if (is_first) {
      first_connection_.settle({});
    } else if (!restoring) {
      subscriptions_.report(Event{Event::Kind::kReconnected, url_});
    }
    while (true) {
      bool delivered = false;
      while (v1::ServerFrame* frame = connection_->next_frame()) {
        delivered = delivered || frame->has_delivery();
        handle(*frame);
      }
      if (delivered) subscriptions_.announce();
      send_what_waits();
      connection_->wait();
    }
  });
}

void Link::handle(v1::ServerFrame& frame) {
  if (frame.has_delivery()) {
    subscriptions_.on_delivery(*frame.mutable_delivery(), connection_->frame_size());
  } else if (frame.has_credit()) {
    outbox_.on_credit(frame.credit().bytes());
  } else if ((frame.result().id() & Subscriptions::kSubscribeId) != 0) {
    if (subscriptions_.on_result(frame.result()))
      subscriptions_.report(Event{Event::Kind::kReconnected, url_});
  } else if (frame.has_result()) {
    outbox_.on_result(*frame.mutable_result());
  }
}

// The id is read first, so that a request cannot overtake a cancel() that came before it.
void Link::send_what_waits() {
  if (said_goodbye_) return;
  said_goodbye_ = leaving_;
  const std::uint64_t through = outbox_.line_up();
  output_.clear();
  subscriptions_.take_frames(output_);
  outbox_.take_frames(through, output_);
  if (said_goodbye_) {
    v1::ClientFrame frame;
    frame.mutable_goodbye();
    wire::append_frame(frame, output_);
  }
  connection_->send(output_);
}

}  // namespace holler::detail
