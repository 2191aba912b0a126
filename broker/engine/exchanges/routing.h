#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Whether a headers exchange can read the argument x-match of a binding.
Refusal check_match_mode(const Fields& arguments);
bool field_order(const Field& a, const Field& b);

// Follows a message through the exchanges to its queues, and reaches each at most once. Each lane
// has its own.
class Routing {
 public:
  struct Routes {
    std::vector<Queue*> queues;  // Those that the sender has a right to.
    bool is_published = false;   // It reached kTopicExchange with a key that is a topic.
    // The route may depend on a change that is not yet committed, and may be rolled back.
    bool is_provisional = false;
    // If it also leads to what the sender has no right to, or to what is yet to be declared.
    Refusal denial;
    Duration delay{0};  // What the message asks for, if it has passed an exchange that delays.
  };

  Routing(Catalog& catalog, FieldsReader read_fields)
      : catalog_(catalog), read_fields_(read_fields) {}

  // Valid until the next call. `sender` is null on a broker with no users.
  Routes& find(Exchange& start, const OwnedMessage& message, const core::User* sender,
               std::span<const std::string> extra_keys = {});

 private:
  // These return whether anything matched.
  bool match(Exchange& exchange, std::string_view key);
  bool match_patterns(std::string_view key);
  bool has_headers_for(const Binding& binding);

  const Fields& headers();
  Duration requested_delay();
  void check_denied(std::string_view key);
  void check_awaited(const Exchange& exchange, std::string_view key);
  void reach(Exchange& exchange);
  void reach(Queue& queue, const Exchange& by, std::string_view key);
  bool may_publish(std::string_view key) const;

  Catalog& catalog_;
  const FieldsReader read_fields_;
  NamespaceCatalog* part_ = nullptr;  // That of the message.
  NamespaceIndex ns_ = kRootNamespace;
  std::uint64_t visit_ = 0;
  const OwnedMessage* message_ = nullptr;
  const core::User* sender_ = nullptr;

  std::optional<Fields> headers_;  // Sorted, once they are needed.
  Routes routes_;
  std::vector<Exchange*> to_visit_;
  std::vector<const Queue*> denied_queues_;
  std::vector<core::TopicMap::Target> targets_;
  std::string encoded_key_;
};

}  // namespace holler::engine
