#pragma once

#include <exception>
#include <optional>
#include <system_error>

#include "holler/error.h"
#include "holler/v1/frames.pb.h"

// Errors that several parts of the library raise.
namespace holler::detail {

inline Error to_error(const v1::Error& error) { return {error.code(), error.text()}; }
inline Error closed_error() { return {Error::kClosed, "the client was closed"}; }

inline Error system_failure(int errno_value) {
  return {Error::kUnreachable, std::generic_category().message(errno_value)};
}

// Runs `work` and returns what it threw. Running out of memory or threads becomes `limit`.
std::optional<Error> catch_error(auto work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(Error::kLimit, error.what());
  }
}

// Call in a catch block, for what the application's code threw. An Error keeps its code, so that
// on_error can tell which call inside that code failed.
inline Error current_callback_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {Error::kCallback, error.what()};
  } catch (...) {
    return {Error::kCallback, "a callback threw something that is no std::exception"};
  }
}

inline Error unsent_error() {
  return {Error::kTimeout,
          "it could not be sent in time: a subscriber is slow, or the broker is away"};
}

}  // namespace holler::detail
