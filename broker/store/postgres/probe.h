#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Connecting to a server, and telling one that is unavailable from one that refuses this broker.
namespace holler::postgres {

using ConnectionHandle = std::unique_ptr<PGconn, void (*)(PGconn*)>;

// To a server that accepts writes. PQstatus() tells whether that has worked.
ConnectionHandle connect_to(const std::string& url);

// Whether a server is there and takes connections, be they ours or not.
bool server_answers(const std::string& url);

// Whether an error with this SQLSTATE may pass with no change to the broker's settings or store.
bool is_temporary(std::string_view sqlstate);

// Why the server will not have this broker, if waiting cannot help: a wrong password, say.
std::optional<std::string> find_refusal(const std::string& url);

}  // namespace holler::postgres
