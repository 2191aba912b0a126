#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/commands.h"
#include "broker/protocols/amqp/arriving_body.h"
#include "broker/protocols/amqp/deferred_frames.h"
#include "broker/protocols/amqp/fault.h"
#include "broker/protocols/amqp/unsettled.h"

namespace holler::amqp {

// All of a publish but its body, worked out once for a run of messages that are alike.
struct Label {
  engine::ChannelId channel = 0;
  std::string sent_properties;
  engine::PublishOptions options;  // With the envelope.
  std::string topic;               // Empty unless it goes to a topic, and not to an exchange.
  std::string headers;
  std::string reply;
  std::vector<std::string> more_keys;
  std::string reply_queue;              // Its reply_to, if the publisher has no right to that name.
  bool has_properties_in_body = false;  // See wrap_reply().
  std::size_t bytes = 0;                // Of all its strings.

  bool is_direct_reply() const { return core::is_internal(topic); }
  const core::Envelope& envelope() const { return *options.envelope; }
};

// A publish whose frames are arriving.
struct Incoming {
  enum class Awaits : std::uint8_t { kMethod, kHeader, kBody };

  Awaits awaits = Awaits::kMethod;
  bool mandatory = false;
  std::string exchange;
  std::string key;
  std::shared_ptr<const Label> label;
  std::size_t body_size = 0;
  ArrivingBody body;  // All but its last frame.
};

// Publishes are numbered from 1, starting again at confirm.select.
struct Confirms {
  bool are_on = false;
  bool are_due = false;            // The session knows that there are some to write.
  bool has_topic_letters = false;  // Storage may still have to pass some on to subscribers.
  std::uint64_t published = 0;
  std::uint64_t accepted = 0;  // All up to here have their outcome.
  std::uint64_t written = 0;
  // For each order that storage has yet to answer, the last publish before the next such order.
  std::list<std::uint64_t> unanswered;
};

// What waits for tx.commit.
struct Transaction {
  struct DirectReply {
    std::shared_ptr<const Label> label;
    std::string body;
  };
  struct Settled {
    Unsettled::Entry entry;
    engine::Settle::Verdict verdict;
  };

  std::vector<engine::Send::Letter> letters;
  std::vector<DirectReply> replies;
  std::size_t bytes = 0;  // Of those two, but for the vectors' own room.
  std::vector<Settled> settled;
};

// It waits until storage has answered the publishes up to `after`.
struct HeldSettlement {
  std::uint64_t after;
  engine::DeliveryId delivery;
  engine::Settle::Verdict verdict;
};

// It stays where it is for as long as storage owes it an answer.
struct Channel {
  enum class State : std::uint8_t {
    kClosed,
    kOpen,
    kEnding,  // Once storage has answered, it gets close-ok, or channel.close if it has a fault.
    kAwaitingCloseOk,
  };

  bool is_idle() const { return !awaits_answer && confirms.unanswered.empty(); }
  // A job must not end before its result is stored. A client with confirms sees to that itself.
  bool settles_after_publishes() const { return had_jobs_at_publish && !confirms.are_on; }

  std::size_t input_memory() const {
    const std::size_t arriving =
        incoming.label ? incoming.label->bytes + incoming.body.memory_used() : 0;
    if (!transaction) return arriving;
    return arriving + transaction->bytes +
           transaction->letters.capacity() * sizeof(engine::Send::Letter) +
           transaction->replies.capacity() * sizeof(Transaction::DirectReply);
  }
  std::size_t tag_memory() const {
    return unsettled.memory_used() + held_settlements.capacity() * sizeof(HeldSettlement) +
           (transaction ? transaction->settled.capacity() * sizeof(Transaction::Settled) : 0);
  }

  ChannelId number = 0;
  engine::ChannelId serial = 0;
  State state = State::kClosed;
  Failure fault;
  bool is_fault_from_storage = false;
  MethodId method = 0;         // The last one that was run.
  bool awaits_answer = false;  // To a method other than publish.
  DeferredFrames deferred;
  std::string last_queue;
  // As the session has last counted them.
  std::size_t counted_input = 0;
  std::size_t counted_tags = 0;

  bool has_given_up = false;   // Its client is closing it, and its publishes wait for room no more.
  std::uint64_t unstored = 0;  // The messages that this has cost.

  Incoming incoming;
  Confirms confirms;
  std::unique_ptr<Transaction> transaction;  // From tx.select on.

  std::map<std::string, core::Tag, std::less<>> consumers;
  core::Tag getter = core::kUntagged;
  core::Tag reply_consumer = core::kUntagged;
  std::string reply_topic;
  std::uint16_t prefetch = 0;
  bool is_known_to_engine = false;
  std::uint64_t last_tag = 0;
  engine::DeliveryId last_sent = 0;
  Unsettled unsettled;
  bool had_jobs_at_publish = false;  // So its last publish may be a result.
  std::vector<HeldSettlement> held_settlements;
};

struct Consumer {
  Channel* channel = nullptr;
  std::string name;
  std::string queue;
};

}  // namespace holler::amqp
