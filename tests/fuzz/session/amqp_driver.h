#pragma once

#include <array>
#include <map>
#include <utility>

#include "broker/protocols/amqp/codec/frames.h"
#include "broker/protocols/amqp/codec/methods.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/codec/table.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/session/driver.h"

namespace holler::amqp {

class AmqpDriver : public fuzz::ProtocolDriver {
 public:
  using Choices = fuzz::Choices;

  // It opens a plain channel, one with confirms and one with transactions.
  std::string greeting(Choices& choices) override {
    const bool hears_notices = !choices.one_in(4);
    TableWriter capabilities;
    capabilities.flag("consumer_cancel_notify", hears_notices);
    capabilities.flag("connection.blocked", hears_notices);
    const TableWriter client = TableWriter().table("capabilities", capabilities.bytes());
    unsent_ = kProtocolHeader;
    add(0, ConnectionStartOk{client.bytes(), "PLAIN", {"\0u\0p", 4}, "en_US"});
    add(0, ConnectionTuneOk{0, kSmallestFrameMax, 0});
    add(0, ConnectionOpen{"/"});
    for (const ChannelId channel : kChannels) open(channel);
    return std::exchange(unsent_, {});
  }

  std::string command(Choices& choices) override {
    const ChannelId channel = kChannels.at(choices.below(kChannels.size()));
    switch (choices.below(16)) {
      case 0:
      case 1:
      case 2:
      case 3:
        publish(channel, choices);
        break;
      case 4:
      case 5:
        add(channel,
            QueueDeclare{0, queue(choices), choices.one_in(8), choices.one_in(2), choices.one_in(4),
                         choices.one_in(4), choices.one_in(8), queue_arguments(choices).bytes()});
        break;
      case 6:
        add(channel, QueueBind{0, queue(choices), exchange(choices), choices.pattern()});
        break;
      case 7:
        add(channel, BasicConsume{0, queue(choices), choices.of({"", "", "", "c"}), false,
                                  choices.one_in(4), choices.one_in(8)});
        break;
      case 8:
        add(channel, BasicGet{0, queue(choices), choices.one_in(4)});
        break;
      case 9:
      case 10:
        settle(channel, choices);
        break;
      case 11:
      case 12:
        choices.one_in(4) ? add(kTransacting, TxRollback()) : add(kTransacting, TxCommit());
        break;
      case 13:
        add(channel, ExchangeDeclare{0, choices.of({"x", "y"}),
                                     choices.of({"fanout", "topic", "direct", "headers"}), false,
                                     choices.one_in(2), choices.one_in(4)});
        break;
      default:
        add_rare_method(channel, choices);
    }
    return std::exchange(unsent_, {});
  }

  std::size_t check(std::string_view output) override {
    if (output.starts_with(kProtocolHeader)) return kProtocolHeader.size();  // The wrong protocol.
    const std::size_t offered = output.size();
    Splitter splitter;
    Frame frame;
    const Splitter::Outcome outcome = splitter.next(output, kLargestFrame, frame);
    if (outcome == Splitter::Outcome::kNeedMore) return 0;
    require(outcome == Splitter::Outcome::kFrame, "the broker sends frames");
    ChannelState& channel = channels_[frame.channel];
    if (frame.type == FrameType::kMethod) {
      require(!channel.awaits_header && channel.awaited_body == 0, "a message is not interrupted");
      check_method(frame);
    } else if (frame.type == FrameType::kHeader) {
      ContentHeader header;
      Properties properties;
      require(std::exchange(channel.awaits_header, false) &&
                  decode_content_header(frame.payload, header) &&
                  decode_properties(header.properties, properties),
              "a content header follows its method, and is well formed");
      channel.awaited_body = header.body_size;
    } else if (frame.type == FrameType::kBody) {
      require(frame.payload.size() <= channel.awaited_body, "a body is as long as announced");
      channel.awaited_body -= frame.payload.size();
    }
    return offered - output.size();
  }

 private:
  static constexpr ChannelId kConfirming = 2;
  static constexpr ChannelId kTransacting = 3;
  static constexpr std::array<ChannelId, 3> kChannels{1, kConfirming, kTransacting};
  static constexpr std::size_t kLargestFrame = kSmallestFrameMax - kFrameOverhead;
  static constexpr std::string_view kReplyTo = "amq.rabbitmq.reply-to";

  struct ChannelState {
    bool is_open = false;
    bool awaits_header = false;
    std::uint64_t awaited_body = 0;
    std::uint64_t last_tag = 0;
    std::vector<std::uint64_t> tags;
  };

  void add(ChannelId channel, const auto& method) { append_method(unsent_, channel, method); }

  void open(ChannelId channel) {
    add(channel, ChannelOpen());
    if (channel == kConfirming) add(channel, ConfirmSelect());
    if (channel == kTransacting) add(channel, TxSelect());
  }

  // No name is a new one for a declaration, and the last one declared for other methods.
  static std::string_view queue(Choices& choices) {
    return choices.one_in(6) ? "" : choices.queue();
  }

  static std::string_view exchange(Choices& choices) {
    return choices.of({"amq.topic", "amq.topic", "amq.fanout", "amq.headers", "x", "y"});
  }

  static TableWriter queue_arguments(Choices& choices) {
    TableWriter arguments;
    while (choices.one_in(2)) {
      const std::string_view name =
          choices.of({"x-max-length", "x-overflow", "x-dead-letter-exchange", "x-message-ttl",
                      "x-delivery-limit", "x-max-priority", "x-max-length-bytes", "x-expires",
                      "x-consumer-timeout", "x-single-active-consumer"});
      if (name == "x-single-active-consumer") {
        arguments.flag(name, true);
      } else if (name == "x-overflow") {
        arguments.text(name, choices.of({"reject-publish", "reject-publish-dlx"}));
      } else if (name == "x-dead-letter-exchange") {
        arguments.text(name, exchange(choices));
      } else {
        arguments.integer(name, choices.below<std::int64_t>(3));
      }
    }
    return arguments;
  }

  void publish(ChannelId channel, Choices& choices) {
    const bool is_direct = choices.one_in(2);
    add(channel, BasicPublish{0, is_direct ? "" : exchange(choices),
                              is_direct ? choices.queue() : choices.topic(), choices.one_in(4)});
    std::string more_keys;
    append_value(more_keys, {'S', "r"});
    const TableWriter headers = TableWriter().add(choices.of({"h", "CC", "BCC"}), {'A', more_keys});
    Properties properties;
    if (choices.one_in(4)) properties.headers = headers.bytes();
    if (choices.one_in(8)) properties.expiration = choices.of({"0", "1"});
    if (choices.one_in(8)) properties.reply_to = kReplyTo;
    std::string encoded = encode_properties(properties);
    append_content(unsent_, channel, encoded, choices.payload(), kSmallestFrameMax);
  }

  // An unknown tag closes the channel, so with no job in hand it mostly fetches one instead.
  void settle(ChannelId channel, Choices& choices) {
    for (const ChannelId other : kChannels) {
      if (channels_[channel].tags.empty() && !channels_[other].tags.empty()) channel = other;
    }
    std::vector<std::uint64_t>& tags = channels_[channel].tags;
    if (tags.empty() && !choices.one_in(8)) {
      add(channel, BasicGet{0, "q"});
    } else if (choices.one_in(2)) {
      add(channel, BasicAck{choices.job(tags), choices.one_in(4)});
    } else {
      add(channel, BasicNack{choices.job(tags), choices.one_in(4), choices.one_in(2)});
    }
  }

  void add_rare_method(ChannelId channel, Choices& choices) {
    switch (choices.below(11)) {
      case 0:
        add(channel, BasicQos{0, choices.below<std::uint16_t>(3), choices.one_in(2)});
        break;
      case 1:
        add(channel, BasicCancel{"c"});
        break;
      case 2:
        add(channel, BasicRecover{true});
        break;
      case 3:
        add(channel, QueuePurge{0, queue(choices)});
        break;
      case 4:
        add(channel, QueueDelete{0, queue(choices), choices.one_in(4), choices.one_in(4)});
        break;
      case 5:
        add(channel, QueueUnbind{0, queue(choices), exchange(choices), choices.pattern()});
        break;
      case 6:
        add(channel, ExchangeBind{0, exchange(choices), exchange(choices), choices.pattern()});
        break;
      case 7:
        add(channel, ExchangeDelete{0, exchange(choices), choices.one_in(4)});
        break;
      case 8:
        add(channel, BasicConsume{0, kReplyTo, "", false, /*no_ack=*/true});
        break;
      case 9:
        add(channel, ChannelClose());
        open(channel);
        break;
      default:
        add(0, ConnectionClose());
    }
  }

  template <class... Methods>
  static bool is_one_of(MethodId id, std::string_view arguments) {
    const auto decodes = [&](auto method) { return decode(arguments, method); };
    return ((id == Methods::kId && decodes(Methods())) || ...);
  }

  void check_method(const Frame& frame) {
    Reader reader(frame.payload);
    const auto id = reader.number<MethodId>();
    const std::string_view arguments = reader.rest();
    ChannelState& channel = channels_[frame.channel];
    if (frame.channel == 0) {
      require(is_one_of<ConnectionStart, ConnectionTune, ConnectionOpenOk, ConnectionClose,
                        ConnectionCloseOk, ConnectionBlocked, ConnectionUnblocked>(id, arguments) ||
                  id == make_method_id(10, 71),  // update-secret-ok
              "channel 0 has the connection's methods");
    } else if (is_one_of<ChannelOpenOk>(id, arguments)) {
      require(!std::exchange(channel.is_open, true), "a channel opens once");
    } else if (is_one_of<ChannelCloseOk>(id, arguments)) {
      channel = {};
    } else {
      require(channel.is_open, "only an open channel has methods");
      check_method_of_open_channel(frame.channel, id, arguments);
    }
  }

  void check_method_of_open_channel(ChannelId number, MethodId id, std::string_view arguments) {
    ChannelState& channel = channels_[number];
    if (is_one_of<ChannelClose>(id, arguments)) {
      channel = {};
      add(number, ChannelCloseOk());  // These go out with the next command.
      open(number);
    } else if (BasicDeliver deliver; id == BasicDeliver::kId && decode(arguments, deliver)) {
      take_tag(channel, deliver.delivery_tag);
    } else if (BasicGetOk got; id == BasicGetOk::kId && decode(arguments, got)) {
      take_tag(channel, got.delivery_tag);
    } else if (is_one_of<BasicReturn>(id, arguments)) {
      channel.awaits_header = true;
    } else {
      require(is_one_of<ChannelFlowOk, ExchangeDeclareOk, ExchangeDeleteOk, ExchangeBindOk,
                        ExchangeUnbindOk, QueueDeclareOk, QueueBindOk, QueueUnbindOk, QueuePurgeOk,
                        QueueDeleteOk, BasicQosOk, BasicConsumeOk, BasicCancel, BasicCancelOk,
                        BasicGetEmpty, BasicAck, BasicNack, BasicRecoverOk, TxSelectOk, TxCommitOk,
                        TxRollbackOk, ConfirmSelectOk>(id, arguments),
              "a channel has the methods that a broker may send");
    }
  }

  static void take_tag(ChannelState& channel, std::uint64_t tag) {
    require(tag == ++channel.last_tag, "delivery tags count up from 1");
    channel.tags.push_back(tag);
    channel.awaits_header = true;
  }

  std::string unsent_;
  std::map<ChannelId, ChannelState> channels_;
};

}  // namespace holler::amqp
