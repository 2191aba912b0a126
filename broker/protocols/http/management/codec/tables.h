#pragma once

#include <string>
#include <string_view>

#include "broker/protocols/amqp/codec/error.h"
#include "broker/protocols/http/management/codec/body.h"

namespace holler::http::management {

// These convert between JSON objects and AMQP's field tables, so that AMQP's codec decides what an
// argument means. Null and [] are empty tables too: old exports have the latter.
std::string to_table(const Tree& object);
Tree from_table(std::string_view table);

void reject_failure(const amqp::Failure& failure);

}  // namespace holler::http::management
