#include "broker/protocols/amqp/channel/channel_context.h"

#include <event2/util.h>

#include <array>

namespace holler::amqp {

bool ChannelContext::check(const engine::Answer& answer) {
  if (answer.refusal) fail(to_amqp_error(*answer.refusal, method));
  return !answer.refusal;
}

void ChannelContext::fail(Error error) {
  if (std::exchange(is_open_, false)) error_ = std::move(error);
}

// The client is told of its earliest failure. A publish that storage refuses was sent before any
// frame that has failed meanwhile, so its error replaces that one.
void ChannelContext::fail_in_storage(Error error) {
  is_open_ = false;
  if (!std::exchange(has_storage_error_, true)) error_ = std::move(error);
}

Failure ChannelContext::resolve_queue(std::string_view given, std::string& name) const {
  name = given.empty() ? last_queue : given;
  if (name.empty()) return Error{kNotFound, "no previously declared queue"};
  return std::nullopt;
}

std::string random_name(std::string_view prefix) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::array<unsigned char, 22> random{};
  evutil_secure_rng_get_bytes(random.data(), random.size());
  std::string name(prefix);
  for (const unsigned char byte : random) name.push_back(kDigits[byte % kDigits.size()]);
  return name;
}

}  // namespace holler::amqp
