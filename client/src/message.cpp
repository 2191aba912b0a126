#include "holler/message.h"

#include "client/src/receive/batch.h"

namespace holler {

std::string_view Message::topic() const noexcept { return batch_->topic; }
std::string_view Message::reply_topic() const noexcept { return batch_->reply_topic; }
const Headers& Message::headers() const noexcept { return batch_->headers; }

std::optional<std::string_view> Message::header(std::string_view name) const noexcept {
  for (const Header& header : headers()) {
    if (header.name == name) return header.value;
  }
  return std::nullopt;
}

}  // namespace holler
