#include "client/src/net/dial.h"

#include "client/src/errors.h"

namespace holler::detail {
namespace {

void check_wanted(const v1::Welcome& welcome, Wanted wanted) {
  if (wanted == Wanted::kBrokerToMoveTo && (welcome.broker() == 0 || welcome.has_draining())) {
    throw Error(Error::kUnreachable, "that broker is draining, or is in no cluster");
  }
}

std::unique_ptr<Connection> dial_url(EventLoop& loop, const Url& url, const Options& options,
                                     Wanted wanted) {
  std::optional<Error> cause;
  for (const Address& address : resolve(loop, url, deadline_after(options.connect_timeout))) {
    std::unique_ptr<Connection> connection;
    const auto failure = catch_error([&] {
      connection = std::make_unique<Connection>(loop, url, address, options,
                                                deadline_after(options.connect_timeout));
      check_wanted(connection->welcome(), wanted);
    });
    if (!failure) return connection;
    // Trying the host's other addresses would only add to the broker's count of failed logins.
    if (is_refused_login(failure->code())) throw Error(*failure);
    // Prefer the error from an address that answered.
    if (!cause || cause->code() == Error::kUnreachable || has_specific_cause(failure->code())) {
      cause = failure;
    }
  }
  throw Error(cause.value());
}

}  // namespace

bool is_refused_login(std::string_view code) {
  return code == Error::kAuth || code == Error::kDenied;
}

bool has_specific_cause(std::string_view code) {
  return is_refused_login(code) || code == Error::kTls || code == Error::kLimit ||
         code == Error::kWrongProtocol || code == Error::kSyntax || code == Error::kCallback;
}

std::unique_ptr<Connection> dial(EventLoop& loop, std::span<const Url> urls, const Options& options,
                                 Wanted wanted) {
  std::string code(Error::kUnreachable);
  std::string causes;
  for (const Url& url : urls) {
    std::unique_ptr<Connection> connection;
    const auto failure = catch_error([&] { connection = dial_url(loop, url, options, wanted); });
    if (!failure) return connection;
    if (loop.is_stopped()) throw closed_error();
    if (has_specific_cause(failure->code()) && !is_refused_login(code)) code = failure->code();
    causes.append(causes.empty() ? "cannot connect to " : ", nor to ").append(to_string(url));
    causes.append(" (").append(failure->text()).append(")");
  }
  throw Error(code, causes);
}

}  // namespace holler::detail
