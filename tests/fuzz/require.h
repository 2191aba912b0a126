#pragma once

#include <cstdio>
#include <cstdlib>

namespace holler {

// libFuzzer keeps the input that makes a target abort.
inline void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "not true: %s\n", what);
  std::abort();
}

}  // namespace holler
