#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Connecting to a server, and telling one that is unavailable from one that refuses this broker.
namespace holler::postgres {

using ConnectionHandle = std::unique_ptr<PGconn, void (*)(PGconn*)>;

// Connects to a server that accepts writes. Check the result with PQstatus().
ConnectionHandle connect_to(const std::string& url);

// Whether the server accepts connections, even if it would refuse our login.
bool server_answers(const std::string& url);

// Whether an error with this SQLSTATE may clear up with no change to the broker's settings or
// store.
bool is_temporary(std::string_view sqlstate);

// Why the server refuses this broker, if retrying cannot help (a wrong password, for example).
std::optional<std::string> find_refusal(const std::string& url);

}  // namespace holler::postgres
