#pragma once

#include "broker/core/error.h"
#include "broker/protocols/http/codec/json.h"
#include "broker/protocols/http/codec/response.h"

namespace holler::http {

// How a handler answers the current request: with exactly one call, at once or later. The Request
// is gone after that call, and after the handler has returned.
class Responder {
 public:
  virtual void respond(Response response) = 0;
  void respond_json(const Json& object) { respond({.body = object.line()}); }
  void refuse(const core::Error& error) { respond(error_response(error)); }
  // Holds the response back while flow control has paused the client.
  virtual void respond_when_unpaused(Response response) = 0;
  // These two respond in steps. The first sends all but the line end that the body must end in, so
  // the client cannot yet take the response for complete.
  virtual void begin_response(Response response) = 0;
  virtual void end_response() = 0;
  // Sends the head of an event stream. False if the request was HEAD, so that nothing may follow.
  virtual bool begin_stream() = 0;

 protected:
  ~Responder() = default;
};

}  // namespace holler::http
