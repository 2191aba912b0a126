#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "holler/error.h"
#include "holler/message.h"

namespace holler {

// A wait of 0 does not wait, and one of Duration::max() has no end.
using Duration = std::chrono::milliseconds;

// A change in the connection, after the first was made.
struct Event {
  enum class Kind {
    kDisconnected,  // Until kReconnected, only messages kept in history are not missed.
    kReconnected,   // Every subscription and consumer is in force again.
    kClosed,        // The last event: close() was called, or it will not reconnect.
  };

  Kind kind;
  std::string url;              // Of the broker.
  std::optional<Error> reason;  // Why the connection broke, if it did.
};

// For hollers:// URLs. The broker's certificate and name are always verified. The files are PEM,
// and are read for each connection, so a renewed one needs no restart.
struct TlsOptions {
  // The certificates to trust, instead of the system's. It may be the broker's own.
  std::string ca_file{};
  // The client's certificate, and its unencrypted key unless that is in the same file.
  std::string cert_file{};
  std::string key_file{};
  // The name that the broker's certificate must have, if it is not the URL's host.
  std::string server_name{};

  bool operator==(const TlsOptions&) const = default;
};

struct Options {
  // Names the connection in the broker's log: up to 255 bytes of printable UTF-8.
  std::string name{};

  // A user or a password in the URL is taken instead of these. The password may be a secret, or a
  // token, which needs no user. For tokens that are renewed, see get_token.
  std::string user{};
  std::string password{};
  TlsOptions tls{};

  // For each name lookup, and for each address until its broker has answered. It does not limit a
  // login that waits its turn, for as long as the broker says so.
  Duration connect_timeout = std::chrono::seconds(12);
  // The longest wait for room in the send buffer, and for the broker in a call that waits for it.
  Duration timeout = std::chrono::seconds(10);
  // A broker that is silent for three of these counts as dead. 0 turns heartbeats off.
  Duration heartbeat = std::chrono::seconds(5);

  // If false, a broken connection closes the client.
  bool reconnect = true;
  // The pause before each round of attempts is random, up to a bound that starts at the first of
  // these and doubles until it reaches the second.
  Duration reconnect_delay = std::chrono::milliseconds(250);
  Duration max_reconnect_delay = std::chrono::seconds(5);
  // How long a reconnect keeps trying, slowly, a login that is refused. Then the client closes.
  // With get_token it never gives up, because the next token may be better.
  Duration login_patience = std::chrono::minutes(1);

  // Bytes that may wait to be sent, and bytes that may wait for callbacks and in inboxes. A message
  // of any size passes through an empty buffer.
  std::size_t send_buffer = std::size_t{8} << 20U;
  std::size_t receive_buffer = std::size_t{8} << 20U;

  // Both run on the callback thread, in order with the messages.
  std::function<void(const Event&)> on_event{};
  // For failures that have no caller to throw to: a publish() or an ack() that was refused or whose
  // outcome is unknown, a subscription or consumer that the broker ended or did not restore, a
  // reconnect that was refused, a token that was not renewed, a gap in history, an exception from
  // another callback.
  std::function<void(const Error&)> on_error{};

  // If it is set, callbacks and continuations run there instead of on the callback thread, still
  // one at a time and in order. It is given a function to call once, and must not throw.
  //
  // Client::close() and the destructor run the remaining callbacks on their own thread, so that
  // they work from inside the executor, and after it has stopped. It must outlive the client.
  std::function<void(std::function<void()>)> executor{};

  // The URL's path may name it too, as in holler://host/billing. With neither, it is the user's
  // first. The client stays in the namespace of its first connection.
  std::string namespace_name{};

  // Returns a token, in place of a password. It is called for each attempt to connect, and when
  // half of a token's time has passed; the new token is then presented on the open connection.
  //
  // Calls run one at a time on a thread of their own, so they may block. If one throws, on_error is
  // told and another follows; only the first makes connect() throw. Closing the client waits for a
  // call that is running, so give it a time limit.
  std::function<std::string()> get_token{};
};

struct PublishOptions {
  Headers headers{};
  std::string reply_topic{};

  // The rest is for queues. Subscribers get the message at once, whatever these say.

  // Holds the job back. Refused with `no-queue` if no queue takes the topic.
  Duration delay{};
  // Up to 255 bytes. Queues and history store one message of a topic and id within ten minutes, so
  // the client sends this one again if the connection breaks before the broker has answered.
  std::string id{};
  // Up to 255 bytes. A queue hands out one job of a key at a time, in order.
  std::string key{};
  // 0 to 9, higher first.
  std::uint32_t priority = 0;
  // Refuses it with `no-queue` if no queue takes the topic. Subscribers then do not get it either.
  bool require_queue = false;
};

// With one of these, a subscription starts in history (see Client::keep()), joins the live stream,
// and after a reconnect goes on where it was. If messages that it was due have been trimmed,
// on_error gets `gap`, and it goes on with those that remain.
struct SubscribeOptions {
  // This many of each topic. With 0 it starts from now.
  std::optional<std::uint64_t> last{};
  // All after this Message::seq(). With 0 that is all that remains. With another, subscribe()
  // throws `gap` if some of it is gone, or if the broker has not come so far.
  std::optional<std::uint64_t> after{};
  // For an inbox. It does not join the live stream, but throws `end-of-history` after its last
  // message.
  bool history_only = false;
};

struct ConsumeOptions {
  // How many unsettled jobs it may hold. More is faster for short jobs, and less fair.
  std::uint32_t prefetch = 1;
};

struct WorkOptions {
  // How many jobs run at once, each on a thread of its own. Up to 10,000.
  std::uint32_t concurrency = 1;
  // How many unsettled jobs it may hold, if that is more than run at once.
  std::uint32_t prefetch = 0;
  // A job that runs longer is asked to stop, and its deadline is no longer renewed.
  std::optional<Duration> time_limit{};
};

struct RequestOptions {
  // From the call to the answer. At most a day.
  Duration timeout = std::chrono::seconds(5);
  Headers headers{};
};

namespace detail {
// For default arguments. With `= {}`, g++ 12 frees the temporary wrongly if the call is awaited.
template <class T>
const T& defaults() {
  static const T kValue{};
  return kValue;
}
}  // namespace detail

}  // namespace holler
