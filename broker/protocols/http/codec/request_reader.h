#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/text/units.h"
#include "broker/protocols/http/codec/request.h"

namespace holler::http {

// Turns bytes into one request. The result does not depend on how they are split into reads.
class RequestReader {
 public:
  static constexpr std::size_t kMaxHeadSize = 32 * core::kKiB;

  enum class Step : std::uint8_t {
    kNeedMore,
    kHead,      // All but the body is in request().
    kComplete,  // Always follows kHead, even if there is no body.
    kRefused,   // Nothing after this can be read.
  };

  struct Failure {
    int status = 400;
    core::Error error;  // With kWrongProtocol, the text only names what came instead of HTTP.
  };

  explicit RequestReader(std::size_t max_body);
  RequestReader(const RequestReader&) = delete;
  RequestReader& operator=(const RequestReader&) = delete;
  ~RequestReader();

  // Removes what it uses from `input`, and never takes a byte of the next request.
  Step read(std::string_view& input);
  // The body is then read and not kept.
  void ignore_body();

  // Whether anything but empty lines has come.
  bool has_begun() const;
  bool awaits_body() const;
  // The memory that the request has taken so far.
  std::size_t size() const;
  Request& request();
  const Failure& failure() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace holler::http
