#include "broker/store/postgres/client/probe.h"

#include <algorithm>
#include <array>
#include <vector>

#include "broker/core/text/text.h"

namespace holler::postgres {
namespace {

constexpr std::string_view kTooManyConnections = "53300";

// libpq lets later parameters override earlier ones, unless they are null. "dbname" is the URL.
using ConnectParameters = std::array<const char*, 6>;
constexpr ConnectParameters kKeywords{"connect_timeout",      "fallback_application_name",
                                      "target_session_attrs", "dbname",
                                      "target_session_attrs", nullptr};
ConnectParameters values_for(const std::string& url, const char* forced_target = nullptr) {
  return {"3", "hollerd", "read-write", url.c_str(), forced_target, nullptr};
}

ConnectionHandle connect_with(const ConnectParameters& values) {
  return {PQconnectdbParams(kKeywords.data(), values.data(), 1), PQfinish};
}

bool is_connected(const ConnectionHandle& handle) {
  return PQstatus(handle.get()) == CONNECTION_OK;
}

// Keeps the error of every host, since the first may merely be down. Drops the indented hints.
std::string on_one_line(std::string_view message) {
  std::string joined;
  while (!message.empty()) {
    const std::string_view line = core::take_until(message, '\n');
    if (line.starts_with('\t') || joined.ends_with(line)) continue;
    joined.append(joined.empty() ? "" : "; ").append(line);
  }
  return joined;
}

// libpq gives the SQLSTATE of a failed connection only in its message, and only if asked before
// the attempt. Each host, with TLS and without, may add a line that ends like "FATAL:  28P01".
std::vector<std::string> retry_for_sqlstates(PGconn* failed) {
  PQsetErrorVerbosity(failed, PQERRORS_SQLSTATE);
  PQreset(failed);
  constexpr std::string_view kMark = ":  ";
  constexpr std::size_t kLength = 5;
  std::vector<std::string> states;
  for (std::string_view rest = PQerrorMessage(failed); !rest.empty();) {
    const std::string_view line = core::take_until(rest, '\n');
    const std::size_t mark = line.rfind(kMark);
    if (mark != std::string_view::npos && line.size() - mark == kMark.size() + kLength) {
      states.emplace_back(line.substr(mark + kMark.size()));
    }
  }
  return states;
}

}  // namespace

ConnectionHandle connect_to(const std::string& url) { return connect_with(values_for(url)); }

bool server_answers(const std::string& url) {
  return PQpingParams(kKeywords.data(), values_for(url).data(), 1) == PQPING_OK;
}

bool is_temporary(std::string_view sqlstate) {
  constexpr auto kTemporary = std::to_array<std::string_view>({
      "25006",  // The server is read-only.
      "40",     // A deadlock, or a conflict with recovery.
      "53",     // It is out of connections, memory or disk.
      "55",     // The database is closed to connections, or something is locked.
      "57",     // It is starting or stopping, or has cancelled the statement.
  });
  return std::ranges::any_of(kTemporary, [&](auto start) { return sqlstate.starts_with(start); });
}

std::optional<std::string> find_refusal(const std::string& url) {
  if (!server_answers(url)) return std::nullopt;
  const ConnectionHandle attempt = connect_to(url);
  if (is_connected(attempt)) return std::nullopt;
  std::string reason = on_one_line(PQerrorMessage(attempt.get()));
  const std::vector<std::string> states = retry_for_sqlstates(attempt.get());
  // A full server makes libpq try again without TLS, which may be refused for that alone.
  if (is_connected(attempt) || std::ranges::count(states, kTooManyConnections) > 0) {
    return std::nullopt;
  }
  if (!std::ranges::all_of(states, is_temporary)) return reason;
  if (PQconnectionNeedsPassword(attempt.get()) != 0) return reason;
  if (!states.empty()) return std::nullopt;

  // No SQLSTATE, so libpq itself rejected the server: it is read-only, or fails a requirement in
  // the URL. Only the first is temporary.
  const ConnectionHandle reader = connect_with(values_for(url, "any"));
  if (is_connected(reader)) return std::nullopt;
  // The server may have filled up or stopped meanwhile.
  if (!retry_for_sqlstates(reader.get()).empty() || is_connected(reader) || !server_answers(url)) {
    return std::nullopt;
  }
  return reason;
}

}  // namespace holler::postgres
