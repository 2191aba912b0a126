#pragma once

#include <string>

#include "holler/v1/frames.pb.h"

namespace holler::detail {

// A broker from before namespaces names none, and has only the root.
inline std::string namespace_of(const v1::Welcome& welcome) {
  return welcome.namespace_name().empty() ? "/" : welcome.namespace_name();
}

}  // namespace holler::detail
