#pragma once

#include <optional>
#include <string>

#include "broker/core/error.h"
#include "broker/core/message/options.h"
#include "broker/protocols/http/codec/request.h"

namespace holler::http {

// What a POST says about its message, besides the topic and the payload.
struct PublishAttributes {
  std::string headers;
  std::string reply;
  std::optional<core::MessageOptions> options;
};

core::Refusal read_publish_attributes(const Fields& fields, const Fields& parameters,
                                      PublishAttributes& out);

}  // namespace holler::http
