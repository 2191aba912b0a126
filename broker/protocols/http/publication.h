#pragma once

#include <optional>
#include <string>

#include "broker/core/error.h"
#include "broker/engine/api/commands.h"
#include "broker/protocols/http/request.h"

namespace holler::http {

// What a POST says about its message, besides the topic and the payload.
struct Publication {
  std::string headers;
  std::string reply;
  std::optional<engine::PublishOptions> options;
};

core::Refusal read_publication(const Fields& fields, const Fields& parameters, Publication& out);

}  // namespace holler::http
