#pragma once

#include <string>
#include <string_view>

#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/management/api_call.h"

namespace holler::http::management {

struct ApiRoute {
  std::string_view method;    // * is any.
  std::string_view path;      // After /api/. A last word * is any rest.
  void (*handler)(ApiCall&);  // Null for a get, which a Getter runs.
};

// Finds the route, and fills in what `call` takes from the URL. If the path takes only other
// methods it returns null, and lists those in `allowed`. It throws a Rejection for any other
// mismatch.
const ApiRoute* find_route(const Request& request, ApiCall& call, std::string& allowed);

}  // namespace holler::http::management
