#include "broker/engine/api/awaited.h"

#include <algorithm>
#include <utility>

#include "broker/core/topic/topic.h"

namespace holler::engine {
namespace {

Error not_declared_yet() {
  return {ErrorCode::kStorage,
          "the broker has yet to declare the queue or history that its file has for this message; "
          "try again later"};
}

}  // namespace

void AwaitedDeclarations::set(Names patterns, Names queues) {
  const std::scoped_lock lock(mutex_);
  patterns_ = std::move(patterns);
  queues_ = std::move(queues);
  has_any_ = !patterns_.empty();
}

Refusal AwaitedDeclarations::match(NamespaceIndex ns, std::string_view topic) const {
  const std::scoped_lock lock(mutex_);
  const auto takes_it = [&](const auto& each) {
    return each.first == ns && core::matches(each.second, topic);
  };
  if (core::is_internal(topic) || std::ranges::none_of(patterns_, takes_it)) return std::nullopt;
  return not_declared_yet();
}

Refusal AwaitedDeclarations::check_queue(NamespaceIndex ns, std::string_view name) const {
  if (!has_any_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(queues_, std::pair(ns, std::string(name))) > 0 ? not_declared_yet()
                                                                           : Refusal();
}

}  // namespace holler::engine
