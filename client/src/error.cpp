#include "holler/error.h"

#include "client/src/validation.h"

namespace holler {
namespace {

constexpr std::string_view kSeparator = ": ";

}  // namespace

Error::Error(std::string_view code, std::string_view text)
    : what_(std::make_shared<const std::string>(
          detail::printable(std::string(code).append(kSeparator).append(text)))) {}

std::string_view Error::code() const noexcept {
  const std::string_view whole = what();
  return whole.substr(0, whole.find(kSeparator));
}

std::string_view Error::text() const noexcept {
  return std::string_view(what()).substr(code().size() + kSeparator.size());
}

}  // namespace holler
