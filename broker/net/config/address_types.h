#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/config/setting.h"
#include "broker/net/network.h"

// The types of settings that hold addresses.
namespace holler::net {

// Empty stands for "off".
core::ValueType<std::optional<std::uint16_t>> port_number();
core::ValueType<std::string> host_name();
core::ValueType<std::vector<Network>> network_list();
// These two put their items in the form that browsers send.
core::ValueType<std::vector<std::string>> host_list();
core::ValueType<std::vector<std::string>> origin_list();

}  // namespace holler::net
