#include "broker/protocols/http/requester.h"

#include <utility>

#include "broker/core/limits.h"
#include "broker/protocols/http/codec/parameters.h"
#include "broker/protocols/http/codec/publish_attributes.h"

namespace holler::http {
namespace {

constexpr int kBadGateway = 502;
constexpr int kUnavailable = 503;
// Not 408, after which browsers and proxies send the request again.
constexpr int kGatewayTimeout = 504;

// As the client library marks a reply that is an error.
bool is_error(const core::Message& reply) {
  for (std::string_view rest = reply.headers; !rest.empty();) {
    if (core::take_header(rest).name == "holler-error") return true;
  }
  return false;
}

}  // namespace

void Requester::start(const Call& call, const Request& request) {
  is_waiting_ = true;
  ParameterReader given(call.parameters);
  const core::Duration timeout = given.duration("timeout").value_or(core::kDefaultRequestTimeout);
  Fields headers = call.parameters;
  std::erase_if(headers, [](const Field& each) { return each.name == "timeout"; });
  PublishAttributes attributes;
  core::Refusal refusal = given.refusal();
  if (!refusal) refusal = read_publish_attributes(request.fields, headers, attributes);
  if (!refusal && (attributes.options || !attributes.reply.empty())) {
    refusal = {core::ErrorCode::kSyntax,
               "of the Holler- fields, a request takes only Holler-Header-NAME"};
  }
  if (!refusal)
    refusal = context_.topics().request(++last_request_, call.argument,
                                        {request.body, attributes.headers}, timeout);
  if (refusal) on_request_failed(last_request_, *refusal);
}

std::size_t Requester::on_reply(std::uint64_t /*request*/, const core::Message& reply) {
  is_waiting_ = false;
  Response response;
  if (is_error(reply)) {
    response = {
        kBadGateway,
        Json().put("error", Json().put("code", "responder").put("text", reply.payload)).line()};
  } else {
    Json object;
    put_content(object, reply);
    response.body = object.line();
  }
  const std::size_t size = response.body.size();
  responder_.respond(std::move(response));
  return size;
}

void Requester::on_request_failed(std::uint64_t /*request*/, const core::Error& error) {
  is_waiting_ = false;
  Response response = error_response(error);
  if (error.code == core::ErrorCode::kNoResponders) response.status = kUnavailable;
  if (error.code == core::ErrorCode::kTimeout) response.status = kGatewayTimeout;
  responder_.respond(std::move(response));
}

}  // namespace holler::http
