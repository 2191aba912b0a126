#include "holler/client.h"

#include "client/src/engine.h"
#include "client/src/names.h"

namespace holler {
namespace {

using detail::after;

std::shared_ptr<detail::Channel> channel_from(std::string_view source) {
  detail::check_pattern(source);
  auto channel = std::make_shared<detail::Channel>();
  channel->source = source;
  return channel;
}

std::shared_ptr<detail::Channel> consumer_of(std::string_view queue,
                                             const ConsumeOptions& options) {
  if (options.prefetch == 0) throw Error(Error::kSyntax, "prefetch is at least 1");
  auto channel = channel_from(queue);
  channel->prefetch = options.prefetch;
  return channel;
}

std::vector<Count> counts_in(const v1::Result& result) {
  std::vector<Count> counts;
  for (const v1::Count& count : result.counts()) counts.push_back({count.name(), count.value()});
  return counts;
}

}  // namespace

Client Client::connect(std::string_view urls, Options options) {
  detail::check_client_name(options.name);
  auto [brokers, login] = detail::parse_urls(urls);
  if (!login.user.empty()) options.user = login.user;
  if (!login.password.empty()) options.password = login.password;
  detail::check_login(options.user, options.password);
  if (options.tls != TlsOptions() && !brokers.front().tls) {
    throw Error(Error::kBadUrl, "there are TLS settings, so the URL must start with hollers://");
  }
  auto engine = std::make_shared<Engine>(std::move(brokers), std::move(options),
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

Subscription Client::open(std::shared_ptr<detail::Channel> channel, Callback callback) {
  // A share, since the callback may start, and destroy this client, before the call returns.
  const auto engine = engine_;
  const detail::Deadline deadline = after(engine->timeout);
  engine->outbox->wait_until_sent(deadline);
  engine->subscriptions->open(channel, std::move(callback),
                              std::chrono::ceil<Duration>(deadline - detail::Clock::now()));
  Subscription subscription;
  subscription.owner_ = engine->subscriptions;
  subscription.channel_ = std::move(channel);
  return subscription;
}

Subscription Client::subscribe(std::string_view pattern, Callback callback,
                               const SubscribeOptions& options) {
  if (options.last && options.after) throw Error(Error::kSyntax, "give last or after, not both");
  auto channel = channel_from(pattern);
  if (options.last || options.after) channel->bookmark.emplace(options);
  return open(std::move(channel), std::move(callback));
}

Inbox Client::subscribe(std::string_view pattern, const SubscribeOptions& options) {
  return Inbox(subscribe(pattern, nullptr, options));
}

Subscription Client::consume(std::string_view queue, Worker worker, const ConsumeOptions& options) {
  return open(consumer_of(queue, options), [worker = std::move(worker), outbox = engine_->outbox](
                                               const Message& job) { worker(Job(job, outbox)); });
}

JobInbox Client::consume(std::string_view queue, const ConsumeOptions& options) {
  return {Inbox(open(consumer_of(queue, options), nullptr)), engine_->outbox};
}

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

Subscription Client::serve_queue(std::string_view queue, Responder responder,
                                 const ConsumeOptions& options) {
  auto worker = [responder = std::move(responder), outbox = engine_->outbox,
                 timeout = engine_->timeout](Job job) {
    const std::string answer = responder(job);
    if (!job.reply_topic().empty()) {
      const auto accepted = std::make_shared<detail::Outcome>(timeout);
      if (!outbox->publish(job.reply_topic(), answer, {}, timeout, accepted))
        throw detail::full_error();
      accepted->get();
    }
    job.ack();
  };
  return consume(queue, std::move(worker), options);
}

void Client::reply(const Message& request, std::string_view payload,
                   const PublishOptions& options) {
  if (!request.reply_topic().empty()) publish(request.reply_topic(), payload, options);
}

Topics Client::topics(std::string_view filter) {
  detail::check_pattern(filter);
  v1::ClientFrame frame;
  frame.mutable_list_topics()->mutable_filter()->assign(filter);
  const auto result = engine_->outbox->query(std::move(frame));
  return {counts_in(*result), result->omitted()};
}

std::vector<Count> Client::stats() {
  v1::ClientFrame frame;
  frame.mutable_get_stats();
  return counts_in(*engine_->outbox->query(std::move(frame)));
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
