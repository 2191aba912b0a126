#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "holler/message.h"

namespace holler::v1 {
class Batch;
class Reply;
}  // namespace holler::v1

namespace holler::detail {

// Messages that arrived together. Each of them shares in owning it.
struct Batch {
  std::string topic;
  std::string reply_topic;
  Headers headers;
  std::string payloads;
  std::vector<std::uint32_t> sizes;  // If empty, `payloads` is a single one.
};

// Steps through a batch with one Message, so that a step touches no reference count.
class Cursor {
 public:
  // Both take the payloads out of their argument, and start at the first message.
  explicit Cursor(v1::Batch& batch);
  explicit Cursor(v1::Reply& reply);

  const Message& message() const { return message_; }

  // False if that was the last.
  bool advance() {
    const auto& sizes = message_.batch_->sizes;
    if (++index_ >= sizes.size()) return false;
    message_.payload_ = {message_.payload_.data() + message_.payload_.size(), sizes[index_]};
    return true;
  }

  // About how much memory the whole batch takes.
  std::size_t cost() const;

 private:
  explicit Cursor(Batch batch);

  Message message_;
  std::size_t index_ = 0;
};

}  // namespace holler::detail
