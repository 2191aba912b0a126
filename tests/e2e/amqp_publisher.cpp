#include "tests/e2e/amqp_publisher.h"

#include <amqp_tcp_socket.h>
#include <sys/time.h>

#include <chrono>
#include <stdexcept>

#include "tests/support/wait.h"

namespace holler::test {
namespace {

constexpr amqp_channel_t kOnlyChannel = 1;

amqp_bytes_t amqp_text(const std::string& text) { return amqp_cstring_bytes(text.c_str()); }

void check_amqp(int status) {
  if (status != AMQP_STATUS_OK) throw std::runtime_error(amqp_error_string2(status));
}

void check_amqp(const amqp_rpc_reply_t& reply) {
  if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION) check_amqp(reply.library_error);
  if (reply.reply_type != AMQP_RESPONSE_NORMAL) throw std::logic_error("the broker refused");
}

}  // namespace

AmqpPublisher::AmqpPublisher(std::uint16_t port) {
  auto* const state = connection_.get();
  check_amqp(amqp_socket_open(amqp_tcp_socket_new(state), "127.0.0.1", port));
  check_amqp(amqp_login(state, "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, "guest",
                        "guest"));
  amqp_channel_open(state, kOnlyChannel);
  check_amqp(amqp_get_rpc_reply(state));
  amqp_confirm_select(state, kOnlyChannel);
  check_amqp(amqp_get_rpc_reply(state));
}

void AmqpPublisher::bind(const std::string& queue, const std::string& exchange,
                         const std::string& key) {
  auto* const state = connection_.get();
  amqp_exchange_declare(state, kOnlyChannel, amqp_text(exchange), amqp_cstring_bytes("direct"),
                        /*passive=*/0, /*durable=*/1, /*auto_delete=*/0, /*internal=*/0,
                        amqp_empty_table);
  check_amqp(amqp_get_rpc_reply(state));
  amqp_queue_bind(state, kOnlyChannel, amqp_text(queue), amqp_text(exchange), amqp_text(key),
                  amqp_empty_table);
  check_amqp(amqp_get_rpc_reply(state));
}

std::uint64_t AmqpPublisher::publish(const std::string& exchange, const std::string& key,
                                     const std::string& n, const std::string& body) {
  amqp_table_entry_t header{amqp_cstring_bytes("n"),
                            {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_text(n)}}};
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG;
  properties.headers = {1, &header};
  properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  check_amqp(amqp_basic_publish(connection_.get(), kOnlyChannel, amqp_text(exchange),
                                amqp_text(key), /*mandatory=*/1, /*immediate=*/0, &properties,
                                amqp_text(body)));
  return ++published_;
}

amqp_basic_ack_t AmqpPublisher::await_confirm() {
  amqp_maybe_release_buffers(connection_.get());
  const timeval patience{std::chrono::seconds(kPatience).count(), 0};
  amqp_frame_t frame{};
  check_amqp(amqp_simple_wait_frame_noblock(connection_.get(), &frame, &patience));
  if (frame.frame_type != AMQP_FRAME_METHOD || frame.payload.method.id != AMQP_BASIC_ACK_METHOD) {
    throw std::logic_error("the broker sent something other than a confirm");
  }
  return *static_cast<const amqp_basic_ack_t*>(frame.payload.method.decoded);
}

}  // namespace holler::test
