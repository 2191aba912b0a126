#pragma once

#include <string>
#include <string_view>

#include "broker/store/queue_name.h"

// The names of queues and routing keys may be any bytes, but topics and the text protocols allow
// only printable words. These convert between the two.
namespace holler::engine {

using store::former_shown_name;
using store::shown_name;

// The key itself if it is a valid topic, and otherwise a topic that resembles it.
std::string as_topic(std::string_view key);
// Whether it is a topic that clients can subscribe to.
bool is_public_topic(std::string_view key);

// Rewrites a key or a binding's pattern for the TopicMap of a topic exchange. Each word gets a
// prefix, so that none is empty or hidden from wildcards. An empty key has no words.
void encode_routing_key(std::string_view key, bool is_pattern, std::string& encoded);
// For matching a key that is not a public topic against ordinary patterns: each word that a topic
// could not have becomes one that only a wildcard matches. The key must not be empty.
std::string mask_invalid_words(std::string_view key);

}  // namespace holler::engine
