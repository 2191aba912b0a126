#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "broker/engine/api/events.h"
#include "broker/protocols/http/management/codec/body.h"

namespace holler::http::management {

// The body of a publish.
struct Publication {
  std::string key;
  std::string properties;  // As AMQP encodes them.
  std::string payload;
};
Publication read_publication(const Tree& body);

// The body of a get.
struct GetOptions {
  std::uint64_t count = 1;
  engine::Settle::Action action = engine::Settle::Action::kReturn;
  bool wants_base64 = false;
  std::size_t truncate = SIZE_MAX;
};
GetOptions read_get_options(const Tree& body);

Tree describe_message(const engine::JobDelivery& job, const GetOptions& options);

}  // namespace holler::http::management
