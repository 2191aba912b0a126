#pragma once

#include <string>
#include <vector>

#include "holler/client.h"

// Each gives one line of JSON in printable ASCII, whatever bytes it is given.
namespace holler::cli {

std::string to_json(const Message& message, std::optional<std::uint32_t> attempts);
std::string to_json(const QueueInfo& queue);
std::string to_json(const Subscriber& subscriber);
std::string to_json(const JobInfo& job);
std::string to_json(const KeepRule& rule);
std::string to_json(const std::vector<Count>& counts);
std::string to_json(const BrokerStatus& broker);

}  // namespace holler::cli
