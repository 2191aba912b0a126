#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "holler/error.h"
#include "holler/future.h"
#include "holler/job.h"
#include "holler/message.h"
#include "holler/options.h"
#include "holler/storage.h"
#include "holler/subscription.h"
#include "holler/worker_pool.h"

namespace holler {

inline constexpr std::string_view kDefaultUrl = "holler://localhost:4656";

// What the broker said of itself at the latest connection.
struct BrokerInfo {
  std::string url;
  std::string release;
  std::size_t max_payload = 0;
  std::size_t max_headers = 0;  // Names and values of one message, plus 3 bytes for each header.
  std::size_t max_subscriptions = 0;
  std::string namespace_name{};  // The one that the client is in. The root is "/".
};

struct Count {
  std::string name;
  std::uint64_t value = 0;
};

struct BrokerStatus {
  std::string name;  // Its host name and line port.
  std::string release;
  std::string state;         // "serving", "draining" or "silent".
  std::vector<Count> stats;  // When it was last heard.
};

struct Topics {
  std::vector<Count> patterns;  // Sorted, each with its number of subscriptions.
  std::uint64_t omitted = 0;    // Patterns that did not fit in the answer.
};

struct Subscriber {
  std::string name;        // Its nick, its login or a label.
  std::string connection;  // Unique in the cluster.
  std::string client;      // Its Options::name, which the broker does not vouch for.
};

struct Presence {
  std::vector<Subscriber> subscribers;  // Sorted by name.
  std::uint64_t omitted = 0;            // Those that did not fit in the answer.
  std::uint64_t unanswered = 0;         // Brokers whose subscribers are missing.
};

// A connection to a broker, which reconnects when it breaks.
//
// Threads: any thread may call any method. The client has one thread for I/O and one that runs all
// callbacks, one at a time and in order, unless Options::executor does. A callback may block, call
// anything, and destroy any handle or the client. A slow one makes the broker wait, and loses
// nothing unless the broker cuts it off.
//
// Order: a thread's calls reach the broker in the order made. Settling a job is exempt, but
// no ack() or dead() overtakes an earlier publish.
//
// Failure: methods throw Error. Arguments are copied, so none has to outlive its call.
class [[nodiscard]] Client {
 public:
  using Callback = std::function<void(const Message&)>;
  using Worker = std::function<void(Job)>;
  using Responder = std::function<std::string(const Message&)>;
  using ResponderWithHeaders = std::function<Reply(const Message&)>;

  // Takes "holler://user:password@host:port", where all but the host may be left out, or several
  // with commas between them. hollers:// is TLS. Tries each address of each once, in order, and
  // throws if none accepts it.
  static Client connect(std::string_view urls = kDefaultUrl, Options options = {});

  // A client that was moved from can only be destroyed or assigned to.
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  // Cancels every callback, then closes. Failures go to on_error only, and from inside a
  // callback not even there. No callback starts afterwards, but for continuations.
  ~Client();

  // Buffers a message, which leaves at once or, if the connection is down, once it is back. Throws
  // `buffer-full` if no room comes within Options::timeout. Later failures go to on_error and to
  // flush(). A message is never sent twice unless it has an id.
  void publish(std::string_view topic, std::string_view payload,
               const PublishOptions& options = {});
  // Returns false instead of waiting for room.
  [[nodiscard]] bool try_publish(std::string_view topic, std::string_view payload,
                                 const PublishOptions& options = {});
  // Like publish(), but the future reports the result in place of on_error: accepted,
  // refused, or `unknown-outcome` if the connection broke with the message on its way.
  Future<void> publish_confirmed(
      std::string_view topic, std::string_view payload,
      const PublishOptions& options = detail::defaults<PublishOptions>());
  // The same, and the future says where the message was stored. If the client had to send one with
  // an id again after a reconnect, that may be reported as a duplicate of itself.
  Future<PublishOutcome> publish_with_outcome(
      std::string_view topic, std::string_view payload,
      const PublishOptions& options = detail::defaults<PublishOptions>());

  // Waits until the broker has accepted all that was published or acknowledged before. Throws if
  // any of it was refused or has an unknown outcome; each such failure is thrown by the next
  // flush(), and by the next of the thread that published, unless a future has reported it. After
  // `timeout` is thrown the messages are still on their way.
  void flush();
  void flush(Duration timeout);

  // Returns once the broker has the subscription, so every later publish is delivered. In a pattern
  // `*` is one word and `#` any number. The callback may start before this returns.
  Subscription subscribe(std::string_view pattern, Callback callback,
                         const SubscribeOptions& options = {});
  Inbox subscribe(std::string_view pattern, const SubscribeOptions& options = {});

  // Takes jobs from a queue, in turn with its other consumers. Returns and is restored like
  // subscribe(). If the queue is dropped, it ends, and on_error gets `no-queue`.
  Subscription consume(std::string_view queue, Worker worker, const ConsumeOptions& options = {});
  JobInbox consume(std::string_view queue, const ConsumeOptions& options = {});

  // Consumes from a queue, and runs its jobs on threads of their own. Their deadlines are renewed
  // for as long as they run.
  WorkerPool work(std::string_view queue, JobHandler handler, const WorkOptions& options = {});
  WorkerPool work(std::string_view queue, std::function<void(Job&)> handler,
                  const WorkOptions& options = {});

  // Publishes a message and gives the first answer to it. The future throws `no-responders`,
  // `responder`, `timeout`, or `unknown-outcome` if the connection broke after the request had
  // left.
  Future<Message> request(std::string_view topic, std::string_view payload,
                          const RequestOptions& options = detail::defaults<RequestOptions>());
  // Subscribes, and answers each request with what `responder` returns. If that throws an Error
  // with the code `responder`, the caller gets it. After any other exception there is no answer.
  Subscription serve(std::string_view pattern, Responder responder);
  Subscription serve(std::string_view pattern, ResponderWithHeaders responder);
  // Like serve(), but takes the requests from a queue, so that replicas share them. A job is
  // acknowledged once the broker has accepted its answer, and tried again if there is none.
  Subscription serve_queue(std::string_view queue, Responder responder,
                           const ConsumeOptions& options = {});
  Subscription serve_queue(std::string_view queue, ResponderWithHeaders responder,
                           const ConsumeOptions& options = {});
  // Publishes to the message's reply topic, if it has one.
  void reply(const Message& request, std::string_view payload, const PublishOptions& options = {});
  // The same, but the request fails, with the code `responder` and this text.
  void reply_error(const Message& request, std::string_view text);

  // Creates a queue, or adds a pattern to it. From now on it stores each matching message as a job.
  // Repeating this is harmless, but a setting that differs throws `conflict`.
  // A queue in memory is declared again after a reconnect, or if its broker loses it.
  void declare_queue(std::string_view queue, std::string_view pattern,
                     const QueueSettings& settings = {});
  void unbind_queue(std::string_view queue, std::string_view pattern);
  // Changes the settings that are set, and keeps the jobs. For `max` and `ttl`, 0 is no limit.
  void change_queue(std::string_view queue, const QueueSettings& settings);
  // A paused queue takes jobs, and delivers none.
  void pause_queue(std::string_view queue);
  void resume_queue(std::string_view queue);
  JobPage list_jobs(std::string_view queue, const JobQuery& query = {});
  // These three also find a job in QUEUE.dead, and throw `no-job` if it is in neither.
  JobInfo find_job(std::string_view queue, std::uint64_t id);
  // Ends its delay, or moves it back from the dead letters. This and the next throw `conflict`
  // while a worker holds it.
  void retry_job(std::string_view queue, std::uint64_t id);
  void delete_job(std::string_view queue, std::uint64_t id);
  // The next jobs, which stay where they are. It may give fewer if they are large.
  std::vector<PeekedJob> peek_queue(std::string_view queue, std::uint32_t count = 10);
  // Keeps the history of matching topics, or changes how much.
  void keep(std::string_view pattern, const KeepSettings& settings = {});
  void forget(std::string_view pattern);
  // The queues with their counts, and what is kept.
  Storage storage();

  // The next four do not wait, and keep their place among the thread's other calls.

  Subscription subscribe_async(std::string_view pattern, Callback callback,
                               const SubscribeOptions& options = {});
  Subscription consume_async(std::string_view queue, Worker worker,
                             const ConsumeOptions& options = {});
  Future<void> declare_queue_async(std::string_view queue, std::string_view pattern,
                                   const QueueSettings& settings = {});
  Future<void> keep_async(std::string_view pattern, const KeepSettings& settings = {});

  // Once they have reached the broker, the next four wait for as long as it works on them.

  // Deletes the jobs that nobody holds, and says how many.
  std::uint64_t purge_queue(std::string_view queue);
  // Moves the jobs of QUEUE.dead back, with fresh attempts, and says how many.
  std::uint64_t redrive_queue(std::string_view queue);
  // Deletes it, with its jobs and dead letters.
  void drop_queue(std::string_view queue);
  // Passes a consistent copy of the broker's store to `write`, part by part, on the calling thread.
  // The copy is whole only if this returns.
  void backup(const std::function<void(std::string_view)>& write);

  // Gives this client a name in the chat, and returns it. Where the broker has users, that is the
  // login, and `name` may be empty. Throws `conflict` if somebody has it. The client takes it again
  // after a reconnect, and tells on_error if it cannot.
  std::string set_nick(std::string_view name = {});
  // Those with a nick in a room, such as "room" or "room.dev", each with their number of
  // connections.
  std::vector<Count> people(std::string_view room);
  // The rooms that have people, and how many.
  std::vector<Count> rooms();
  // Who is subscribed to a topic. To follow that, subscribe to "_presence." and the topic.
  Presence presence(std::string_view topic);

  // The patterns that have subscribers: all, or those that match `filter` or that it matches.
  Topics topics(std::string_view filter = {});
  // The broker's counters.
  std::vector<Count> stats();
  // The brokers of the cluster. The one that this client is connected to is first.
  std::vector<BrokerStatus> brokers();
  BrokerInfo broker() const;
  bool is_connected() const;

  // Drains and disconnects: sends what was published, ends the subscriptions, runs their remaining
  // callbacks and sends what those publish. Inboxes keep their messages. Throws like flush(), or
  // `timeout` if messages had to be dropped, and is closed all the same.
  //
  // It first closes each WorkerPool, with the timeout if one is given.
  // No further job starts. Those that are unsettled are requeued without using up an attempt,
  // for which the broker gets up to two seconds beyond the timeout.
  //
  // It waits for a callback that is running, however long that takes. Called from a callback, it
  // leaves the remaining ones to run after that one.
  void close();
  void close(Duration timeout);

 private:
  class Impl;
  explicit Client(std::shared_ptr<Impl> impl);
  void end() noexcept;
  Subscription open(std::shared_ptr<detail::SubscriptionState> state, Callback callback);
  Subscription open_async(std::shared_ptr<detail::SubscriptionState> state, Callback callback);
  Callback as_callback(Worker worker) const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace holler
