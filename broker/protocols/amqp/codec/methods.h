#pragma once

#include <cstdint>
#include <string_view>

#include "broker/protocols/amqp/codec/wire.h"

// The methods of AMQP 0-9-1 and of RabbitMQ's extensions. Each visit() lists the fields in wire
// order, for a Reader or a Writer. Methods with the same fields share a template.
namespace holler::amqp {

template <std::uint16_t kClass, std::uint16_t kMethod>
struct BareMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  static void visit(auto& /*m*/, auto& /*wire*/) {}
};

struct ConnectionStart {
  static constexpr MethodId kId = make_method_id(10, 10);
  std::uint8_t version_major = 0;
  std::uint8_t version_minor = 0;
  std::string_view server_properties;
  std::string_view mechanisms;
  std::string_view locales;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.version_major, m.version_minor, field_table(m.server_properties),
                long_string(m.mechanisms), long_string(m.locales));
  }
};

struct ConnectionStartOk {
  static constexpr MethodId kId = make_method_id(10, 11);
  std::string_view client_properties;
  std::string_view mechanism;
  std::string_view response;
  std::string_view locale;
  static void visit(auto& m, auto& wire) {
    wire.fields(field_table(m.client_properties), m.mechanism, long_string(m.response), m.locale);
  }
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct TuneMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  std::uint16_t channel_max = 0;
  std::uint32_t frame_max = 0;
  std::uint16_t heartbeat = 0;
  static void visit(auto& m, auto& wire) { wire.fields(m.channel_max, m.frame_max, m.heartbeat); }
};
using ConnectionTune = TuneMethod<10, 30>;
using ConnectionTuneOk = TuneMethod<10, 31>;

struct ConnectionOpen {
  static constexpr MethodId kId = make_method_id(10, 40);
  std::string_view virtual_host;
  std::string_view reserved_1;
  bool reserved_2 = false;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.virtual_host, m.reserved_1, m.reserved_2);
  }
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct ReservedMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  std::string_view reserved_1;
  static void visit(auto& m, auto& wire) { wire.fields(m.reserved_1); }
};
using ConnectionOpenOk = ReservedMethod<10, 41>;

template <std::uint16_t kClass, std::uint16_t kMethod>
struct CloseMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  std::uint16_t reply_code = 0;
  std::string_view reply_text;
  std::uint16_t class_id = 0;
  std::uint16_t method_id = 0;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reply_code, m.reply_text, m.class_id, m.method_id);
  }
};
using ConnectionClose = CloseMethod<10, 50>;
using ConnectionCloseOk = BareMethod<10, 51>;

struct ConnectionBlocked {
  static constexpr MethodId kId = make_method_id(10, 60);
  std::string_view reason;
  static void visit(auto& m, auto& wire) { wire.fields(m.reason); }
};
using ConnectionUnblocked = BareMethod<10, 61>;

struct ConnectionUpdateSecret {
  static constexpr MethodId kId = make_method_id(10, 70);
  std::string_view new_secret;
  std::string_view reason;
  static void visit(auto& m, auto& wire) { wire.fields(long_string(m.new_secret), m.reason); }
};
using ConnectionUpdateSecretOk = BareMethod<10, 71>;
using ChannelOpen = ReservedMethod<20, 10>;

struct ChannelOpenOk {
  static constexpr MethodId kId = make_method_id(20, 11);
  std::string_view reserved_1;
  static void visit(auto& m, auto& wire) { wire.fields(long_string(m.reserved_1)); }
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct FlowMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  bool active = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.active); }
};
using ChannelFlow = FlowMethod<20, 20>;
using ChannelFlowOk = FlowMethod<20, 21>;
using ChannelClose = CloseMethod<20, 40>;
using ChannelCloseOk = BareMethod<20, 41>;

struct ExchangeDeclare {
  static constexpr MethodId kId = make_method_id(40, 10);
  std::uint16_t reserved_1 = 0;
  std::string_view exchange;
  std::string_view type;
  bool passive = false;
  bool durable = false;
  bool auto_delete = false;
  bool internal = false;
  bool no_wait = false;
  std::string_view arguments;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.exchange, m.type, m.passive, m.durable, m.auto_delete, m.internal,
                m.no_wait, field_table(m.arguments));
  }
};
using ExchangeDeclareOk = BareMethod<40, 11>;

struct ExchangeDelete {
  static constexpr MethodId kId = make_method_id(40, 20);
  std::uint16_t reserved_1 = 0;
  std::string_view exchange;
  bool if_unused = false;
  bool no_wait = false;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.exchange, m.if_unused, m.no_wait);
  }
};
using ExchangeDeleteOk = BareMethod<40, 21>;

template <std::uint16_t kClass, std::uint16_t kMethod>
struct ExchangeBindMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  std::uint16_t reserved_1 = 0;
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait = false;
  std::string_view arguments;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.destination, m.source, m.routing_key, m.no_wait,
                field_table(m.arguments));
  }
};
using ExchangeBind = ExchangeBindMethod<40, 30>;
using ExchangeBindOk = BareMethod<40, 31>;
using ExchangeUnbind = ExchangeBindMethod<40, 40>;
using ExchangeUnbindOk = BareMethod<40, 51>;

struct QueueDeclare {
  static constexpr MethodId kId = make_method_id(50, 10);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  bool passive = false;
  bool durable = false;
  bool exclusive = false;
  bool auto_delete = false;
  bool no_wait = false;
  std::string_view arguments;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.queue, m.passive, m.durable, m.exclusive, m.auto_delete, m.no_wait,
                field_table(m.arguments));
  }
};

struct QueueDeclareOk {
  static constexpr MethodId kId = make_method_id(50, 11);
  std::string_view queue;
  std::uint32_t message_count = 0;
  std::uint32_t consumer_count = 0;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.queue, m.message_count, m.consumer_count);
  }
};

struct QueueBind {
  static constexpr MethodId kId = make_method_id(50, 20);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  bool no_wait = false;
  std::string_view arguments;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.queue, m.exchange, m.routing_key, m.no_wait,
                field_table(m.arguments));
  }
};
using QueueBindOk = BareMethod<50, 21>;

struct QueuePurge {
  static constexpr MethodId kId = make_method_id(50, 30);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  bool no_wait = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.reserved_1, m.queue, m.no_wait); }
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct MessageCountMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  std::uint32_t message_count = 0;
  static void visit(auto& m, auto& wire) { wire.fields(m.message_count); }
};
using QueuePurgeOk = MessageCountMethod<50, 31>;

struct QueueDelete {
  static constexpr MethodId kId = make_method_id(50, 40);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  bool if_unused = false;
  bool if_empty = false;
  bool no_wait = false;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.queue, m.if_unused, m.if_empty, m.no_wait);
  }
};
using QueueDeleteOk = MessageCountMethod<50, 41>;

struct QueueUnbind {
  static constexpr MethodId kId = make_method_id(50, 50);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  std::string_view arguments;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.queue, m.exchange, m.routing_key, field_table(m.arguments));
  }
};
using QueueUnbindOk = BareMethod<50, 51>;

struct BasicQos {
  static constexpr MethodId kId = make_method_id(60, 10);
  std::uint32_t prefetch_size = 0;
  std::uint16_t prefetch_count = 0;
  bool global = false;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.prefetch_size, m.prefetch_count, m.global);
  }
};
using BasicQosOk = BareMethod<60, 11>;

struct BasicConsume {
  static constexpr MethodId kId = make_method_id(60, 20);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  std::string_view consumer_tag;
  bool no_local = false;
  bool no_ack = false;
  bool exclusive = false;
  bool no_wait = false;
  std::string_view arguments;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.queue, m.consumer_tag, m.no_local, m.no_ack, m.exclusive, m.no_wait,
                field_table(m.arguments));
  }
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct ConsumerTagMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  std::string_view consumer_tag;
  static void visit(auto& m, auto& wire) { wire.fields(m.consumer_tag); }
};
using BasicConsumeOk = ConsumerTagMethod<60, 21>;

struct BasicCancel {
  static constexpr MethodId kId = make_method_id(60, 30);
  std::string_view consumer_tag;
  bool no_wait = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.consumer_tag, m.no_wait); }
};
using BasicCancelOk = ConsumerTagMethod<60, 31>;

struct BasicPublish {
  static constexpr MethodId kId = make_method_id(60, 40);
  std::uint16_t reserved_1 = 0;
  std::string_view exchange;
  std::string_view routing_key;
  bool mandatory = false;
  bool immediate = false;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reserved_1, m.exchange, m.routing_key, m.mandatory, m.immediate);
  }
};

struct BasicReturn {
  static constexpr MethodId kId = make_method_id(60, 50);
  std::uint16_t reply_code = 0;
  std::string_view reply_text;
  std::string_view exchange;
  std::string_view routing_key;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.reply_code, m.reply_text, m.exchange, m.routing_key);
  }
};

struct BasicDeliver {
  static constexpr MethodId kId = make_method_id(60, 60);
  std::string_view consumer_tag;
  std::uint64_t delivery_tag = 0;
  bool redelivered = false;
  std::string_view exchange;
  std::string_view routing_key;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.consumer_tag, m.delivery_tag, m.redelivered, m.exchange, m.routing_key);
  }
};

struct BasicGet {
  static constexpr MethodId kId = make_method_id(60, 70);
  std::uint16_t reserved_1 = 0;
  std::string_view queue;
  bool no_ack = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.reserved_1, m.queue, m.no_ack); }
};

struct BasicGetOk {
  static constexpr MethodId kId = make_method_id(60, 71);
  std::uint64_t delivery_tag = 0;
  bool redelivered = false;
  std::string_view exchange;
  std::string_view routing_key;
  std::uint32_t message_count = 0;
  static void visit(auto& m, auto& wire) {
    wire.fields(m.delivery_tag, m.redelivered, m.exchange, m.routing_key, m.message_count);
  }
};
using BasicGetEmpty = ReservedMethod<60, 72>;

struct BasicAck {
  static constexpr MethodId kId = make_method_id(60, 80);
  std::uint64_t delivery_tag = 0;
  bool multiple = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.delivery_tag, m.multiple); }
};

struct BasicReject {
  static constexpr MethodId kId = make_method_id(60, 90);
  std::uint64_t delivery_tag = 0;
  bool requeue = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.delivery_tag, m.requeue); }
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct RecoverMethod {
  static constexpr MethodId kId = make_method_id(kClass, kMethod);
  bool requeue = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.requeue); }
};
using BasicRecoverAsync = RecoverMethod<60, 100>;
using BasicRecover = RecoverMethod<60, 110>;
using BasicRecoverOk = BareMethod<60, 111>;

struct BasicNack {
  static constexpr MethodId kId = make_method_id(60, 120);
  std::uint64_t delivery_tag = 0;
  bool multiple = false;
  bool requeue = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.delivery_tag, m.multiple, m.requeue); }
};

struct ConfirmSelect {
  static constexpr MethodId kId = make_method_id(85, 10);
  bool nowait = false;
  static void visit(auto& m, auto& wire) { wire.fields(m.nowait); }
};
using ConfirmSelectOk = BareMethod<85, 11>;
using TxSelect = BareMethod<90, 10>;
using TxSelectOk = BareMethod<90, 11>;
using TxCommit = BareMethod<90, 20>;
using TxCommitOk = BareMethod<90, 21>;
using TxRollback = BareMethod<90, 30>;
using TxRollbackOk = BareMethod<90, 31>;

// Header and body frames, whose Frame::method() is 0, belong to a publish.
inline bool is_part_of_publish(MethodId id) { return id == 0 || id == BasicPublish::kId; }

// Counts are 32 bits wide in methods.
inline std::uint32_t clamp_count(std::uint64_t count) {
  return count < UINT32_MAX ? static_cast<std::uint32_t>(count) : UINT32_MAX;
}

// False unless `arguments` are exactly those of the method, whose strings then point into them.
template <class Method>
bool decode(std::string_view arguments, Method& method) {
  Reader reader(arguments);
  Method::visit(method, reader);
  return reader.is_complete();
}

}  // namespace holler::amqp
