#include "holler/message.h"

#include "client/src/receive/batch.h"

namespace holler {

std::string_view Message::topic() const noexcept { return batch_->topic; }
std::string_view Message::reply_topic() const noexcept { return batch_->reply_topic; }
const Headers& Message::headers() const noexcept { return batch_->headers; }
std::string_view Message::speaker() const noexcept { return batch_->speaker; }

std::optional<std::chrono::system_clock::time_point> Message::stored_at() const noexcept {
  if (batch_->stored_at_ms == 0) return std::nullopt;
  return std::chrono::system_clock::time_point(std::chrono::milliseconds(batch_->stored_at_ms));
}

std::optional<std::string_view> Message::header(std::string_view name) const noexcept {
  for (const Header& header : headers()) {
    if (header.name == name) return header.value;
  }
  return std::nullopt;
}

}  // namespace holler
