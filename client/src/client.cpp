#include "holler/client.h"

#include <mutex>
#include <thread>

#include "client/src/link.h"
#include "client/src/names.h"

namespace holler {

using detail::after;

// The parts of a client, and its two threads. Handles and callbacks can outlive it, so they share
// the parts that they need.
class Client::Engine {
 public:
  Engine(std::vector<detail::Url> urls, Options options,
         const std::shared_ptr<detail::Doorbell>& doorbell)
      : timeout(options.timeout),
        subscriptions(std::make_shared<detail::Subscriptions>(options, doorbell)),
        outbox(std::make_shared<detail::Outbox>(
            options, doorbell, [to = subscriptions](const Error& error) { to->report(error); })),
        link_(std::move(urls), without_handlers(std::move(options)), doorbell, *outbox,
              *subscriptions) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  ~Engine() {
    stop_link();
    if (callback_thread_.get_id() == std::this_thread::get_id()) callback_thread_.detach();
    if (callback_thread_.joinable()) callback_thread_.join();
  }

  void start() {
    io_thread_ = std::thread([this] { link_.run(); });
    link_.await_first_connection();
    callback_thread_ = std::thread([shared = subscriptions] { shared->run_callbacks(); });
  }

  // Each step may be repeated, and taken by several threads at once. False if messages were
  // dropped.
  bool shut_down(detail::Deadline deadline) {
    outbox->wait_until_settled(deadline);
    const bool drained = subscriptions->drain(deadline);
    if (!drained) subscriptions->abandon();
    outbox->refuse_more(detail::closed_error());
    outbox->wait_until_settled(deadline);
    stop_link();
    subscriptions->await_last_callback();
    return drained;
  }

  const Duration timeout;
  const std::shared_ptr<detail::Subscriptions> subscriptions;
  const std::shared_ptr<detail::Outbox> outbox;

 private:
  // What they hold is released when the client closes, so no copy may stay behind.
  static Options without_handlers(Options options) {
    options.on_event = nullptr;
    options.on_error = nullptr;
    return options;
  }

  void stop_link() {
    link_.stop();
    const std::scoped_lock lock(joining_);
    if (io_thread_.joinable()) io_thread_.join();
  }

  detail::Link link_;
  std::mutex joining_;
  std::thread io_thread_;
  std::thread callback_thread_;
};

Client Client::connect(std::string_view urls, Options options) {
  detail::check_client_name(options.name);
  auto engine = std::make_shared<Engine>(detail::parse_urls(urls), std::move(options),
                                         std::make_shared<detail::Doorbell>());
  engine->start();
  return Client(std::move(engine));
}

Client::Client(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}
Client::Client(Client&& other) noexcept = default;

// The old connection ends in place, where its running callback expects to find it.
Client& Client::operator=(Client&& other) noexcept {
  if (this != &other) {
    end();
    engine_ = std::move(other.engine_);
  }
  return *this;
}

Client::~Client() { end(); }

void Client::end() noexcept {
  if (!engine_) return;
  engine_->subscriptions->mute_if_in_callback();
  engine_->subscriptions->abandon();
  engine_->shut_down(after(engine_->timeout));
}

void Client::publish(std::string_view topic, std::string_view payload,
                     const PublishOptions& options) {
  if (!engine_->outbox->publish(topic, payload, options, engine_->timeout, nullptr)) {
    throw detail::full_error();
  }
}

bool Client::try_publish(std::string_view topic, std::string_view payload,
                         const PublishOptions& options) {
  return engine_->outbox->publish(topic, payload, options, Duration::zero(), nullptr);
}

Future<void> Client::publish_confirmed(std::string_view topic, std::string_view payload,
                                       const PublishOptions& options) {
  auto outcome = std::make_shared<detail::Outcome>();
  if (!engine_->outbox->publish(topic, payload, options, engine_->timeout, outcome)) {
    throw detail::full_error();
  }
  return Future<void>(std::move(outcome));
}

void Client::flush() { flush(engine_->timeout); }
void Client::flush(Duration timeout) { engine_->outbox->flush(after(timeout)); }

Subscription Client::subscribe(std::string_view pattern, Callback callback) {
  detail::check_pattern(pattern);
  // A share, since the callback may start, and destroy this client, before the call returns.
  const auto engine = engine_;
  const detail::Deadline deadline = after(engine->timeout);
  engine->outbox->wait_until_sent(deadline);
  Subscription subscription;
  subscription.owner_ = engine->subscriptions;
  subscription.channel_ = engine->subscriptions->open(
      pattern, std::move(callback), std::chrono::ceil<Duration>(deadline - detail::Clock::now()));
  return subscription;
}

Inbox Client::subscribe(std::string_view pattern) { return Inbox(subscribe(pattern, nullptr)); }

Future<Message> Client::request(std::string_view topic, std::string_view payload,
                                const RequestOptions& options) {
  return Future<Message>(engine_->outbox->request(topic, payload, options));
}

Subscription Client::serve(std::string_view pattern, Responder responder) {
  // It holds the outbox and not the client, which may be moved.
  return subscribe(pattern, [responder = std::move(responder), outbox = engine_->outbox,
                             timeout = engine_->timeout](const Message& request) {
    const std::string answer = responder(request);
    if (request.reply_topic().empty()) return;
    if (!outbox->publish(request.reply_topic(), answer, {}, timeout, nullptr)) {
      throw detail::full_error();
    }
  });
}

void Client::reply(const Message& request, std::string_view payload,
                   const PublishOptions& options) {
  if (!request.reply_topic().empty()) publish(request.reply_topic(), payload, options);
}

Topics Client::topics(std::string_view filter) {
  detail::check_pattern(filter);
  v1::ClientFrame frame;
  frame.mutable_list_topics()->mutable_filter()->assign(filter);
  return engine_->outbox->query(std::move(frame));
}

std::vector<Count> Client::stats() {
  v1::ClientFrame frame;
  frame.mutable_get_stats();
  return engine_->outbox->query(std::move(frame)).patterns;
}

BrokerInfo Client::broker() const { return engine_->outbox->broker(); }
bool Client::is_connected() const { return engine_->subscriptions->is_connected(); }

void Client::close() { close(engine_->timeout); }

void Client::close(Duration timeout) {
  // A share, since one of the last callbacks may destroy this client.
  const auto engine = engine_;
  const bool drained = engine->shut_down(after(timeout));
  engine->outbox->flush(after(Duration::zero()));
  if (!drained) {
    throw Error(Error::kTimeout, "the client closed before every message had been handled");
  }
}

}  // namespace holler
