#pragma once

#include <amqp.h>

#include <cstdint>
#include <memory>
#include <string>

namespace holler::test {

// One channel of librabbitmq's, with publisher confirms. Throws std::runtime_error once the
// connection has broken, and std::logic_error at a refusal.
class AmqpPublisher {
 public:
  explicit AmqpPublisher(std::uint16_t port);

  // Declares a durable direct exchange, and binds the queue to it.
  void bind(const std::string& queue, const std::string& exchange, const std::string& key);
  // A persistent message with the one header `n`. Returns its delivery tag.
  std::uint64_t publish(const std::string& exchange, const std::string& key, const std::string& n,
                        const std::string& body);
  amqp_basic_ack_t await_confirm();

 private:
  std::unique_ptr<amqp_connection_state_t_, decltype(&amqp_destroy_connection)> connection_{
      amqp_new_connection(), amqp_destroy_connection};
  std::uint64_t published_ = 0;
};

}  // namespace holler::test
