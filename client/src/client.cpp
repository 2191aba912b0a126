#include "holler/client.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <random>
#include <thread>

#include "client/src/errors.h"
#include "client/src/io_thread.h"
#include "client/src/jobs/workers.h"
#include "client/src/storage_frames.h"
#include "client/src/validation.h"

namespace holler {
namespace {

using detail::checked_name;
using detail::deadline_after;
using detail::manage_queue_frame;
using Wait = detail::Outbox::Wait;

constexpr std::uint32_t kMaxConcurrency = 10'000;

std::shared_ptr<detail::SubscriptionState> new_subscription(std::string_view source,
                                                            const SubscribeOptions& options = {}) {
  if (options.last && options.after) throw Error(Error::kSyntax, "give last or after, not both");
  const bool starts_in_history = options.last || options.after;
  if (options.history_only && !starts_in_history) {
    throw Error(Error::kSyntax, "history_only needs last or after");
  }
  auto state = std::make_shared<detail::SubscriptionState>();
  state->source = checked_name(source);
  if (starts_in_history) state->position.emplace(options);
  return state;
}

// A callback could not tell which message is the last.
void refuse_history_only(const Client::Callback& callback, const SubscribeOptions& options) {
  if (callback && options.history_only) throw Error(Error::kSyntax, "history_only needs an inbox");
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
  options.executor = nullptr;
  return options;
}

void take_login(const detail::Login& from_url, Options& options) {
  if (options.get_token && !options.password.empty()) {
    throw Error(Error::kAuth, "there is both a password and get_token; give one");
  }
  if (!from_url.user.empty()) options.user = from_url.user;
  if (!from_url.password.empty()) {
    options.password = from_url.password;
    options.get_token = nullptr;
  }
  options.get_token ? detail::check_token_user(options.user)
                    : detail::check_login(options.user, options.password);
}

// Neither wins over the other, because a wrong guess would act on another team's data.
void take_namespace(const std::string& from_url, Options& options) {
  if (options.namespace_name.empty()) options.namespace_name = from_url;
  if (!from_url.empty() && from_url != options.namespace_name) {
    throw Error(Error::kBadUrl, "the URL's path names another namespace than the one asked for");
  }
  detail::check_namespace_name(options.namespace_name);
}

Reply error_reply(std::string_view text) {
  return {std::string(text), {{std::string(kErrorHeader), "true"}}};
}

Reply answer_of(const Client::ResponderWithHeaders& responder, const Message& request) {
  try {
    return responder(request);
  } catch (const Error& error) {
    if (error.code() != Error::kResponder || request.reply_topic().empty()) throw;
    return error_reply(error.text());
  }
}

Client::ResponderWithHeaders without_headers(Client::Responder responder) {
  return [responder = std::move(responder)](const Message& request) {
    return Reply{responder(request)};
  };
}

std::vector<Count> counts_of(const auto& result) {
  std::vector<Count> counts;
  for (const v1::Count& count : result.counts()) counts.push_back({count.name(), count.value()});
  return counts;
}

v1::ClientFrame presence_frame(v1::ListPresence::Kind kind, std::string_view topic) {
  v1::ClientFrame frame;
  frame.mutable_list_presence()->set_kind(kind);
  frame.mutable_list_presence()->set_topic(checked_name(topic));
  return frame;
}

std::string random_secret() {
  std::random_device source;
  std::string secret;
  for (int word = 0; word < 4; ++word) secret += std::to_string(source()) + '.';
  return secret;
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
        callbacks(subscriptions, &subscriptions->callbacks()),
        outbox(std::make_shared<detail::Outbox>(options, waker, callbacks)),
        io_thread_(std::move(urls), without_handlers(std::move(options)), waker, *outbox,
                   *subscriptions) {
    io_thread_.start();
    callback_thread_ = std::thread([queue = callbacks] { queue->run(queue); });
  }

  ~Impl() {
    io_thread_.stop();
    if (callback_thread_.get_id() == std::this_thread::get_id()) callback_thread_.detach();
    if (callback_thread_.joinable()) callback_thread_.join();
  }

  void add_pool(const std::shared_ptr<detail::Workers>& pool) {
    const std::scoped_lock lock(pools_mutex_);
    std::erase_if(pools_, [](const auto& each) { return each.expired(); });
    pools_.push_back(pool);
  }

  void close_pools(detail::Deadline stop_at) {
    std::vector<std::shared_ptr<detail::Workers>> pools;
    std::unique_lock lock(pools_mutex_);
    for (const auto& each : pools_) {
      if (auto pool = each.lock()) pools.push_back(std::move(pool));
    }
    lock.unlock();
    for (const auto& pool : pools) pool->begin_closing(stop_at);
    // Handlers of two pools that both close the client would wait for each other.
    if (std::ranges::any_of(pools, &detail::Workers::owns_this_thread)) return;
    for (const auto& pool : pools) pool->wait();
  }

  // What Client::close() does once the pools have ended.
  void close(Duration wait) {
    const bool drained = shut_down(deadline_after(wait));
    outbox->flush(deadline_after(Duration::zero()));
    if (!drained) {
      throw Error(Error::kTimeout, "the client closed before every message had been handled");
    }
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
  const std::shared_ptr<detail::CallbackQueue> callbacks;  // Part of the subscriptions.
  const std::shared_ptr<detail::Outbox> outbox;
  std::atomic<bool> reading_backup = false;
  const std::string nick_secret = random_secret();

 private:
  detail::IoThread io_thread_;
  std::thread callback_thread_;
  std::mutex pools_mutex_;
  std::vector<std::weak_ptr<detail::Workers>> pools_;
};

Client Client::connect(std::string_view urls, Options options) {
  detail::check_client_name(options.name);
  auto [brokers, login, namespace_name] = detail::parse_urls(urls);
  take_login(login, options);
  take_namespace(namespace_name, options);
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

// NOLINTNEXTLINE(bugprone-exception-escape): no task that it visits is ever without a value.
void Client::end() noexcept {
  if (!impl_) return;
  impl_->subscriptions->callbacks().mute_if_in_callback();
  impl_->subscriptions->cancel_all();
  impl_->close_pools(detail::Clock::now());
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
  auto state = impl_->outbox->make_future();
  impl_->outbox->publish(topic, payload, options, state);
  return Future<void>(std::move(state));
}

Future<PublishOutcome> Client::publish_with_outcome(std::string_view topic,
                                                    std::string_view payload,
                                                    const PublishOptions& options) {
  auto state = impl_->outbox->make_future();
  state->ask_for_outcome();
  impl_->outbox->publish(topic, payload, options, state);
  return Future<PublishOutcome>(std::move(state));
}

void Client::flush() { flush(impl_->timeout); }
void Client::flush(Duration timeout) { impl_->outbox->flush(deadline_after(timeout)); }

Subscription Client::open(std::shared_ptr<detail::SubscriptionState> state, Callback callback) {
  // Copied, because the callback may start, and destroy this client, before the call returns.
  const auto impl = impl_;
  const detail::Deadline deadline = deadline_after(impl->timeout);
  impl->outbox->wait_until_sent(deadline);
  state->ready =
      impl->outbox->make_future(std::chrono::ceil<Duration>(deadline - detail::Clock::now()));
  state->ready->mark_observed();
  impl->subscriptions->open(state, std::move(callback));
  Subscription subscription;
  subscription.owner_ = impl->subscriptions;
  subscription.state_ = std::move(state);
  subscription.ready().get();
  return subscription;
}

Subscription Client::open_async(std::shared_ptr<detail::SubscriptionState> state,
                                Callback callback) {
  const auto impl = impl_;
  state->ready = impl->outbox->make_future();
  state->is_deferred = true;
  impl->subscriptions->open(state, std::move(callback));
  impl->outbox->add_source([owner = impl->subscriptions, state](std::string& out) {
    owner->take_deferred_frame(*state, out);
  });
  Subscription subscription;
  subscription.owner_ = impl->subscriptions;
  subscription.state_ = std::move(state);
  return subscription;
}

Subscription Client::subscribe(std::string_view pattern, Callback callback,
                               const SubscribeOptions& options) {
  refuse_history_only(callback, options);
  return open(new_subscription(pattern, options), std::move(callback));
}

Subscription Client::subscribe_async(std::string_view pattern, Callback callback,
                                     const SubscribeOptions& options) {
  refuse_history_only(callback, options);
  return open_async(new_subscription(pattern, options), std::move(callback));
}

Inbox Client::subscribe(std::string_view pattern, const SubscribeOptions& options) {
  return Inbox(subscribe(pattern, nullptr, options));
}

Client::Callback Client::as_callback(Worker worker) const {
  return [worker = std::move(worker), outbox = impl_->outbox](const Message& message) {
    if (Job job(message, outbox); job.start()) worker(std::move(job));
  };
}

Subscription Client::consume(std::string_view queue, Worker worker, const ConsumeOptions& options) {
  return open(new_consumer(queue, options), as_callback(std::move(worker)));
}

Subscription Client::consume_async(std::string_view queue, Worker worker,
                                   const ConsumeOptions& options) {
  return open_async(new_consumer(queue, options), as_callback(std::move(worker)));
}

JobInbox Client::consume(std::string_view queue, const ConsumeOptions& options) {
  return {Inbox(open(new_consumer(queue, options), nullptr)), impl_->outbox};
}

WorkerPool Client::work(std::string_view queue, JobHandler handler, const WorkOptions& options) {
  if (options.concurrency == 0 || options.concurrency > kMaxConcurrency) {
    throw Error(Error::kSyntax, "concurrency is from 1 to " + std::to_string(kMaxConcurrency));
  }
  if (options.time_limit && *options.time_limit <= Duration::zero()) {
    throw Error(Error::kSyntax, "a time limit is above 0; leave it out for none");
  }
  auto consumer =
      new_consumer(queue, {.prefetch = std::max(options.prefetch, options.concurrency)});
  consumer->is_pool = options.concurrency > 1;
  WorkerPool pool(std::make_shared<detail::Workers>(
      JobInbox(Inbox(open(std::move(consumer), nullptr)), impl_->outbox), options.time_limit,
      impl_->outbox,
      [callbacks = impl_->callbacks](const Error& error) { callbacks->post(error); }));
  impl_->add_pool(pool.workers_);
  if (const auto error = detail::catch_error(
          [&] { pool.workers_->start(std::move(handler), options.concurrency); })) {
    throw Error(*error);
  }
  return pool;
}

WorkerPool Client::work(std::string_view queue, std::function<void(Job&)> handler,
                        const WorkOptions& options) {
  return work(
      queue,
      [handler = std::move(handler)](Job& job, const std::stop_token&) {
        handler(job);
        job.ack();  // It cannot have stopped early, since it has no token.
      },
      options);
}

Future<Message> Client::request(std::string_view topic, std::string_view payload,
                                const RequestOptions& options) {
  return Future<Message>(impl_->outbox->request(topic, payload, options));
}

Subscription Client::serve(std::string_view pattern, Responder responder) {
  return serve(pattern, without_headers(std::move(responder)));
}

Subscription Client::serve(std::string_view pattern, ResponderWithHeaders responder) {
  // Captures the outbox and not the client, which may be moved.
  return subscribe(
      pattern, [responder = std::move(responder), outbox = impl_->outbox](const Message& request) {
        Reply answer = answer_of(responder, request);
        if (request.reply_topic().empty()) return;
        outbox->publish(request.reply_topic(), answer.payload, {std::move(answer.headers)});
      });
}

Subscription Client::serve_queue(std::string_view queue, Responder responder,
                                 const ConsumeOptions& options) {
  return serve_queue(queue, without_headers(std::move(responder)), options);
}

Subscription Client::serve_queue(std::string_view queue, ResponderWithHeaders responder,
                                 const ConsumeOptions& options) {
  auto worker = [responder = std::move(responder), outbox = impl_->outbox,
                 timeout = impl_->timeout](Job job) {
    try {
      Reply answer = answer_of(responder, job);
      if (!job.reply_topic().empty()) {
        const auto accepted = outbox->make_future(timeout);
        outbox->publish(job.reply_topic(), answer.payload, {std::move(answer.headers)}, accepted);
        accepted->get();
      }
      job.ack();
    } catch (const std::exception& error) {
      job.fail(error.what());
      throw;
    }
  };
  return consume(queue, std::move(worker), options);
}

void Client::reply(const Message& request, std::string_view payload,
                   const PublishOptions& options) {
  if (!request.reply_topic().empty()) publish(request.reply_topic(), payload, options);
}

void Client::reply_error(const Message& request, std::string_view text) {
  Reply answer = error_reply(text);
  reply(request, answer.payload, {std::move(answer.headers)});
}

void Client::declare_queue(std::string_view queue, std::string_view pattern,
                           const QueueSettings& settings) {
  impl_->outbox->query(detail::declare_queue_frame(queue, pattern, settings));
}

Future<void> Client::declare_queue_async(std::string_view queue, std::string_view pattern,
                                         const QueueSettings& settings) {
  return Future<void>(
      impl_->outbox->start_query(detail::declare_queue_frame(queue, pattern, settings)));
}

void Client::change_queue(std::string_view queue, const QueueSettings& settings) {
  impl_->outbox->query(detail::change_queue_frame(queue, settings));
}

void Client::pause_queue(std::string_view queue) {
  impl_->outbox->query(detail::pause_queue_frame(queue, true));
}

void Client::resume_queue(std::string_view queue) {
  impl_->outbox->query(detail::pause_queue_frame(queue, false));
}

JobPage Client::list_jobs(std::string_view queue, const JobQuery& query) {
  const auto result = impl_->outbox->query(detail::list_jobs_frame(queue, query));
  return detail::job_page_of(*result->mutable_page());
}

JobInfo Client::find_job(std::string_view queue, std::uint64_t id) {
  v1::ClientFrame frame = detail::list_jobs_frame(queue, {});
  frame.mutable_list_jobs()->set_only_job(id);
  JobPage page = detail::job_page_of(*impl_->outbox->query(std::move(frame))->mutable_page());
  if (page.jobs.empty()) throw Error(Error::kNoJob, "the broker's answer has no job");
  return std::move(page.jobs.front());
}

void Client::retry_job(std::string_view queue, std::uint64_t id) {
  impl_->outbox->query(manage_queue_frame(v1::ManageQueue::RETRY_JOB, queue, id));
}

void Client::delete_job(std::string_view queue, std::uint64_t id) {
  impl_->outbox->query(manage_queue_frame(v1::ManageQueue::DELETE_JOB, queue, id));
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
  impl_->outbox->query(detail::keep_frame(pattern, settings));
}

Future<void> Client::keep_async(std::string_view pattern, const KeepSettings& settings) {
  return Future<void>(impl_->outbox->start_query(detail::keep_frame(pattern, settings)));
}

void Client::forget(std::string_view pattern) {
  v1::ClientFrame frame;
  frame.mutable_forget()->set_pattern(checked_name(pattern));
  impl_->outbox->query(std::move(frame));
}

Storage Client::storage() {
  v1::ClientFrame frame;
  frame.mutable_list_queues();
  return detail::storage_of(*impl_->outbox->query(std::move(frame)));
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

std::string Client::set_nick(std::string_view name) {
  detail::check_client_name(name);
  v1::ClientFrame frame;
  frame.mutable_set_nick()->set_name(std::string(name));
  frame.mutable_set_nick()->set_secret(impl_->nick_secret);
  return impl_->outbox->query(std::move(frame))->nick().name();
}

std::vector<Count> Client::people(std::string_view room) {
  return counts_of(*impl_->outbox->query(presence_frame(v1::ListPresence::PEOPLE, room)));
}

std::vector<Count> Client::rooms() {
  return counts_of(*impl_->outbox->query(presence_frame(v1::ListPresence::ROOMS, {})));
}

Presence Client::presence(std::string_view topic) {
  const auto result = impl_->outbox->query(presence_frame(v1::ListPresence::SUBSCRIBERS, topic));
  Presence presence{.omitted = result->omitted(), .unanswered = result->number()};
  for (const v1::Subscriber& each : result->subscribers()) {
    presence.subscribers.push_back({each.name(), each.connection(), each.client()});
  }
  return presence;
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

void Client::close() {
  // Copied, because one of the last callbacks may destroy this client.
  const auto impl = impl_;
  impl->close_pools(deadline_after(detail::kForever));
  impl->close(impl->timeout);
}

void Client::close(Duration timeout) {
  const auto impl = impl_;
  impl->close_pools(deadline_after(timeout));
  impl->close(timeout);
}

}  // namespace holler
