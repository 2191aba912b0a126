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
#include "holler/message.h"
#include "holler/options.h"
#include "holler/subscription.h"

namespace holler {

inline constexpr std::string_view kDefaultUrl = "holler://localhost:4656";

// What the broker said of itself at the latest connection.
struct BrokerInfo {
  std::string url;
  std::string release;
  std::size_t max_payload = 0;
  std::size_t max_headers = 0;  // Names and values of one message, plus 3 bytes for each header.
  std::size_t max_subscriptions = 0;
};

struct Count {
  std::string name;
  std::uint64_t value = 0;
};

struct Topics {
  std::vector<Count> patterns;  // Sorted, each with its number of subscriptions.
  std::uint64_t omitted = 0;    // Patterns that did not fit in the answer.
};

// A connection to a broker, which mends itself when it breaks.
//
// Threads: any thread may call any method. The client has one thread for I/O and one that runs all
// callbacks, one at a time and in order. A callback may block, call anything, and destroy any
// handle or the client. A slow one makes the broker wait, and loses nothing unless the broker cuts
// it off.
//
// Order: a thread's calls reach the broker in the order made.
//
// Failure: methods throw Error. Arguments are copied, so none has to outlive its call.
class [[nodiscard]] Client {
 public:
  using Callback = std::function<void(const Message&)>;
  using Responder = std::function<std::string(const Message&)>;

  // Takes "holler://host:port", where the scheme and the port may be left out, or several with
  // commas between them. Tries each address of each once, in order, and throws if none answers.
  static Client connect(std::string_view urls = kDefaultUrl, Options options = {});

  // A client that was moved from can only be destroyed or assigned to.
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  // Cancels every callback, then closes. Failures go to on_error only, and from inside a
  // callback not even there. No callback starts afterwards.
  ~Client();

  // Buffers a message, which leaves at once or, if the connection is down, once it is back. Throws
  // `buffer-full` if no room comes within Options::timeout. Later failures go to on_error and to
  // flush(). A message is never sent twice.
  void publish(std::string_view topic, std::string_view payload,
               const PublishOptions& options = {});
  // Returns false instead of waiting for room.
  [[nodiscard]] bool try_publish(std::string_view topic, std::string_view payload,
                                 const PublishOptions& options = {});
  // Like publish(), but the future tells this message's fate in place of on_error: accepted,
  // refused, or `unknown-outcome` if the connection broke with the message on its way.
  Future<void> publish_confirmed(std::string_view topic, std::string_view payload,
                                 const PublishOptions& options = {});

  // Waits until the broker has accepted all that was published before. Throws if any of it was
  // refused or has an unknown outcome; each such failure is thrown by the next flush(), and by the
  // next of the thread that published. After `timeout` is thrown the messages are still on their
  // way.
  void flush();
  void flush(Duration timeout);

  // Returns once the broker has the subscription, so every later publish is delivered. In a pattern
  // `*` is one word and `#` any number. The callback may start before this returns.
  Subscription subscribe(std::string_view pattern, Callback callback);
  Inbox subscribe(std::string_view pattern);

  // Publishes a message and gives the first answer to it. The future throws `no-responders`,
  // `timeout`, or `unknown-outcome` if the connection broke after the request had left.
  Future<Message> request(std::string_view topic, std::string_view payload,
                          const RequestOptions& options = {});
  // Subscribes, and answers each request with what `responder` returns. If that throws, there is no
  // answer.
  Subscription serve(std::string_view pattern, Responder responder);
  // Publishes to the message's reply topic, if it has one.
  void reply(const Message& request, std::string_view payload, const PublishOptions& options = {});

  // The patterns that have subscribers: all, or those that match `filter` or that it matches.
  Topics topics(std::string_view filter = {});
  // The broker's counters.
  std::vector<Count> stats();
  BrokerInfo broker() const;
  bool is_connected() const;

  // Drains and disconnects: sends what was published, ends the subscriptions, runs their remaining
  // callbacks and sends what those publish. Inboxes keep their messages. Throws like flush(), or
  // `timeout` if messages had to be dropped, and is closed all the same.
  //
  // It waits for a callback that is running, however long that takes. Called from a callback, it
  // leaves the remaining ones to run after that one.
  void close();
  void close(Duration timeout);

 private:
  class Engine;
  explicit Client(std::shared_ptr<Engine> engine);
  void end() noexcept;

  std::shared_ptr<Engine> engine_;
};

}  // namespace holler
