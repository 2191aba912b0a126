#include "holler/client.h"

#include <atomic>
#include <thread>

#include "client/src/errors.h"
#include "client/src/io_thread.h"
#include "client/src/validation.h"

namespace holler {
namespace {

using detail::deadline_after;
using detail::wire_milliseconds;
using Wait = detail::Outbox::Wait;

std::string checked_name(std::string_view name) {
  detail::check_pattern(name);
  return std::string(name);
}

v1::ClientFrame manage_queue_frame(v1::ManageQueue::Action action, std::string_view queue) {
  v1::ClientFrame frame;
  frame.mutable_manage_queue()->set_action(action);
  frame.mutable_manage_queue()->set_name(checked_name(queue));
  return frame;
}

QueueSettings settings_of(const v1::QueueSettings& from) {
  QueueSettings settings{.memory = from.memory(), .temporary = from.temporary()};
  if (from.has_attempts()) settings.attempts = from.attempts();
  if (from.has_backoff_ms()) settings.backoff = Duration(from.backoff_ms());
  if (from.has_deadline_ms()) settings.deadline = Duration(from.deadline_ms());
  if (from.has_max()) settings.max = from.max();
  if (from.has_ttl_ms()) settings.ttl = Duration(from.ttl_ms());
  return settings;
}

std::shared_ptr<detail::SubscriptionState> new_subscription(std::string_view source) {
  auto state = std::make_shared<detail::SubscriptionState>();
  state->source = checked_name(source);
  return state;
}

std::shared_ptr<detail::SubscriptionState> new_consumer(std::string_view queue,
                                                        const ConsumeOptions& options) {
  if (options.prefetch == 0) throw Error(Error::kSyntax, "prefetch is at least 1");
  auto state = new_subscription(queue);
  state->prefetch = options.prefetch;
  return state;
}

// Closing the client must release what the handlers capture, so only CallbackQueue keeps them.
Options without_handlers(Options options) {
  options.on_event = nullptr;
  options.on_error = nullptr;
  return options;
}

std::vector<Count> counts_of(const auto& result) {
  std::vector<Count> counts;
  for (const v1::Count& count : result.counts()) counts.push_back({count.name(), count.value()});
  return counts;
}

}  // namespace

// The private state of a Client: it creates the parts, and starts and stops the two threads. The
// outbox and the subscriptions are shared, because handles and callbacks can outlive the client.
class Client::Impl {
 public:
  // Returns once connected, or throws.
  Impl(std::vector<detail::Url> urls, Options options,
       const std::shared_ptr<detail::Waker>& waker = std::make_shared<detail::Waker>())
      : timeout(options.timeout),
        subscriptions(std::make_shared<detail::Subscriptions>(options, waker)),
        outbox(std::make_shared<detail::Outbox>(
            options, waker,
            [to = subscriptions](const Error& error) { to->callbacks().post(error); })),
        io_thread_(std::move(urls), without_handlers(std::move(options)), waker, *outbox,
                   *subscriptions) {
    io_thread_.start();
    callback_thread_ = std::thread([owner = subscriptions] { owner->callbacks().run(); });
  }

  ~Impl() {
    io_thread_.stop();
    if (callback_thread_.get_id() == std::this_thread::get_id()) callback_thread_.detach();
    if (callback_thread_.joinable()) callback_thread_.join();
  }

  // Drains and disconnects. False if received messages had to be dropped. It may be called again,
  // and by several threads at once.
  bool shut_down(detail::Deadline deadline) {
    outbox->wait_until_answered(deadline);
    const bool drained = subscriptions->close(deadline);
    if (!drained) subscriptions->cancel_all();
    outbox->close(detail::closed_error());
    outbox->wait_until_answered(deadline);  // For what the last callbacks published.
    io_thread_.send_goodbye();
    io_thread_.stop();
    subscriptions->callbacks().wait_until_finished();
    return drained;
  }

  const Duration timeout;
  const std::shared_ptr<detail::Subscriptions> subscriptions;
  const std::shared_ptr<detail::Outbox> outbox;
  std::atomic<bool> reading_backup = false;

 private:
  detail::IoThread io_thread_;
  std::thread callback_thread_;
};

Client Client::connect(std::string_view urls, Options options) {
  detail::check_client_name(options.name);
  auto [brokers, login] = detail::parse_urls(urls);
  if (!login.user.empty()) options.user = login.user;
  if (!login.password.empty()) options.password = login.password;
  detail::check_login(options.user, options.password);
  if (options.tls != TlsOptions() && !brokers.front().tls) {
    throw Error(Error::kBadUrl, "there are TLS settings, so the URL must start with hollers://");
  }
  return Client(std::make_shared<Impl>(std::move(brokers), std::move(options)));
}

Client::Client(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Client::Client(Client&& other) noexcept = default;

// Closes before it replaces impl_, because a callback that is still running may use this Client.
Client& Client::operator=(Client&& other) noexcept {
  if (this != &other) {
    end();
    impl_ = std::move(other.impl_);
  }
  return *this;
}

Client::~Client() { end(); }

void Client::end() noexcept {
  if (!impl_) return;
  impl_->subscriptions->callbacks().mute_if_in_callback();
  impl_->subscriptions->cancel_all();
  impl_->shut_down(deadline_after(impl_->timeout));
}

void Client::publish(std::string_view topic, std::string_view payload,
                     const PublishOptions& options) {
  impl_->outbox->publish(topic, payload, options);
}

bool Client::try_publish(std::string_view topic, std::string_view payload,
                         const PublishOptions& options) {
  return impl_->outbox->try_publish(topic, payload, options, Duration::zero());
}

Future<void> Client::publish_confirmed(std::string_view topic, std::string_view payload,
                                       const PublishOptions& options) {
  auto state = std::make_shared<detail::FutureState>();
  impl_->outbox->publish(topic, payload, options, state);
  return Future<void>(std::move(state));
}

void Client::flush() { flush(impl_->timeout); }
void Client::flush(Duration timeout) { impl_->outbox->flush(deadline_after(timeout)); }

Subscription Client::open(std::shared_ptr<detail::SubscriptionState> state, Callback callback) {
  // Copied, because the callback may start, and destroy this client, before the call returns.
  const auto impl = impl_;
  const detail::Deadline deadline = deadline_after(impl->timeout);
  impl->outbox->wait_until_sent(deadline);
  impl->subscriptions->open(state, std::move(callback),
                            std::chrono::ceil<Duration>(deadline - detail::Clock::now()));
  Subscription subscription;
  subscription.owner_ = impl->subscriptions;
  subscription.state_ = std::move(state);
  return subscription;
}

Subscription Client::subscribe(std::string_view pattern, Callback callback,
                               const SubscribeOptions& options) {
  if (options.last && options.after) throw Error(Error::kSyntax, "give last or after, not both");
  auto state = new_subscription(pattern);
  if (options.last || options.after) state->position.emplace(options);
  return open(std::move(state), std::move(callback));
}

Inbox Client::subscribe(std::string_view pattern, const SubscribeOptions& options) {
  return Inbox(subscribe(pattern, nullptr, options));
}

Subscription Client::consume(std::string_view queue, Worker worker, const ConsumeOptions& options) {
  return open(new_consumer(queue, options), [worker = std::move(worker), outbox = impl_->outbox](
                                                const Message& job) { worker(Job(job, outbox)); });
}

JobInbox Client::consume(std::string_view queue, const ConsumeOptions& options) {
  return {Inbox(open(new_consumer(queue, options), nullptr)), impl_->outbox};
}

Future<Message> Client::request(std::string_view topic, std::string_view payload,
                                const RequestOptions& options) {
  return Future<Message>(impl_->outbox->request(topic, payload, options));
}

Subscription Client::serve(std::string_view pattern, Responder responder) {
  // Captures the outbox and not the client, which may be moved.
  return subscribe(
      pattern, [responder = std::move(responder), outbox = impl_->outbox](const Message& request) {
        const std::string answer = responder(request);
        if (!request.reply_topic().empty()) outbox->publish(request.reply_topic(), answer, {});
      });
}

Subscription Client::serve_queue(std::string_view queue, Responder responder,
                                 const ConsumeOptions& options) {
  auto worker = [responder = std::move(responder), outbox = impl_->outbox,
                 timeout = impl_->timeout](Job job) {
    const std::string answer = responder(job);
    if (!job.reply_topic().empty()) {
      const auto accepted = std::make_shared<detail::FutureState>(timeout);
      outbox->publish(job.reply_topic(), answer, {}, accepted);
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

void Client::declare_queue(std::string_view queue, std::string_view pattern,
                           const QueueSettings& settings) {
  v1::ClientFrame frame;
  v1::DeclareQueue& declare = *frame.mutable_declare_queue();
  declare.set_name(checked_name(queue));
  declare.set_pattern(checked_name(pattern));
  v1::QueueSettings& wanted = *declare.mutable_settings();
  if (settings.attempts) wanted.set_attempts(*settings.attempts);
  if (settings.backoff) wanted.set_backoff_ms(wire_milliseconds(*settings.backoff));
  if (settings.deadline) wanted.set_deadline_ms(wire_milliseconds(*settings.deadline));
  if (settings.max) wanted.set_max(*settings.max);
  if (settings.ttl) wanted.set_ttl_ms(wire_milliseconds(*settings.ttl));
  wanted.set_memory(settings.memory);
  wanted.set_temporary(settings.temporary);
  impl_->outbox->query(std::move(frame));
}

void Client::unbind_queue(std::string_view queue, std::string_view pattern) {
  v1::ClientFrame frame = manage_queue_frame(v1::ManageQueue::UNBIND, queue);
  frame.mutable_manage_queue()->set_pattern(checked_name(pattern));
  impl_->outbox->query(std::move(frame));
}

void Client::drop_queue(std::string_view queue) {
  impl_->outbox->query(manage_queue_frame(v1::ManageQueue::DROP, queue), Wait::kUntilDone);
}

std::uint64_t Client::purge_queue(std::string_view queue) {
  return impl_->outbox->query(manage_queue_frame(v1::ManageQueue::PURGE, queue), Wait::kUntilDone)
      ->number();
}

std::uint64_t Client::redrive_queue(std::string_view queue) {
  return impl_->outbox->query(manage_queue_frame(v1::ManageQueue::REDRIVE, queue), Wait::kUntilDone)
      ->number();
}

std::vector<PeekedJob> Client::peek_queue(std::string_view queue, std::uint32_t count) {
  std::vector<PeekedJob> jobs;
  if (count == 0) return jobs;
  v1::ClientFrame frame = manage_queue_frame(v1::ManageQueue::PEEK, queue);
  frame.mutable_manage_queue()->set_count(count);
  const auto result = impl_->outbox->query(std::move(frame));
  for (v1::Job& job : *result->mutable_jobs()) {
    jobs.push_back({detail::BatchCursor(job, 0).message(), job.attempt()});
  }
  return jobs;
}

void Client::keep(std::string_view pattern, const KeepSettings& settings) {
  v1::ClientFrame frame;
  v1::KeepRule& rule = *frame.mutable_keep()->mutable_rule();
  rule.set_pattern(checked_name(pattern));
  if (settings.count) rule.set_count(*settings.count);
  if (settings.age) rule.set_age_ms(wire_milliseconds(*settings.age));
  impl_->outbox->query(std::move(frame));
}

void Client::forget(std::string_view pattern) {
  v1::ClientFrame frame;
  frame.mutable_forget()->set_pattern(checked_name(pattern));
  impl_->outbox->query(std::move(frame));
}

Storage Client::storage() {
  v1::ClientFrame frame;
  frame.mutable_list_queues();
  const auto result = impl_->outbox->query(std::move(frame));
  Storage storage{.omitted = result->omitted()};
  for (const v1::QueueInfo& queue : result->queues()) {
    storage.queues.push_back({.name = queue.name(),
                              .patterns = {queue.patterns().begin(), queue.patterns().end()},
                              .settings = settings_of(queue.settings()),
                              .waiting = queue.waiting(),
                              .delayed = queue.delayed(),
                              .held = queue.held(),
                              .consumers = queue.consumers()});
  }
  for (const v1::KeepRule& rule : result->kept()) {
    KeepSettings settings{.count = rule.count()};
    if (rule.has_age_ms()) settings.age = Duration(rule.age_ms());
    storage.kept.push_back({rule.pattern(), settings});
  }
  return storage;
}

void Client::backup(const std::function<void(std::string_view)>& write) {
  const auto impl = impl_;
  // The broker keeps one backup position for each connection, so two readers would split the parts.
  if (impl->reading_backup.exchange(true)) {
    throw Error(Error::kLimit, "this client is reading a backup already");
  }
  const detail::Owned<std::atomic<bool>> clear_on_exit(
      &impl->reading_backup, [](std::atomic<bool>* flag) { *flag = false; });
  for (bool start = true;; start = false) {
    v1::ClientFrame frame;
    frame.mutable_read_backup()->set_start(start);
    const auto part = impl->outbox->query(std::move(frame), Wait::kUntilDone);
    if (part->data().empty()) return;
    write(part->data());
  }
}

Topics Client::topics(std::string_view filter) {
  v1::ClientFrame frame;
  frame.mutable_list_topics()->set_filter(checked_name(filter));
  const auto result = impl_->outbox->query(std::move(frame));
  return {counts_of(*result), result->omitted()};
}

std::vector<Count> Client::stats() {
  v1::ClientFrame frame;
  frame.mutable_get_stats();
  return counts_of(*impl_->outbox->query(std::move(frame)));
}

std::vector<BrokerStatus> Client::brokers() {
  v1::ClientFrame frame;
  frame.mutable_get_stats()->set_cluster(true);
  const auto result = impl_->outbox->query(std::move(frame));
  std::vector<BrokerStatus> all;
  for (const v1::BrokerStatus& each : result->brokers()) {
    all.push_back({each.name(), each.release(), each.state(), counts_of(each)});
  }
  return all;
}

BrokerInfo Client::broker() const { return impl_->outbox->queue()->broker(); }
bool Client::is_connected() const { return impl_->subscriptions->is_connected(); }

void Client::close() { close(impl_->timeout); }

void Client::close(Duration timeout) {
  // Copied, because one of the last callbacks may destroy this client.
  const auto impl = impl_;
  const bool drained = impl->shut_down(deadline_after(timeout));
  impl->outbox->flush(deadline_after(Duration::zero()));
  if (!drained) {
    throw Error(Error::kTimeout, "the client closed before every message had been handled");
  }
}

}  // namespace holler
