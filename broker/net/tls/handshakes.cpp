#include "broker/net/tls/handshakes.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "broker/net/loop.h"
#include "broker/net/socket.h"
#include "broker/net/tls/client_authorities.h"
#include "broker/net/tls/tls.h"

namespace holler::net {
namespace {

constexpr std::size_t kMaxRunning = 512;
// OpenSSL takes a ClientHello of 128 KiB, in a buffer that is a third larger.
constexpr std::size_t kMaxHandshakeMemory = 224 * core::kKiB;
constexpr core::Duration kDeadlineWhileOthersWait = std::chrono::seconds(2);
constexpr core::Duration kDeadlineCheckInterval{250};

Handle<bufferevent> plain_bufferevent(Loop& loop, Descriptor socket) {
  return own(bufferevent_socket_new(loop.base(), socket.release(), BEV_OPT_CLOSE_ON_FREE));
}

// It reads first, because closing on unread input would send a reset.
void send_tls_hint(int socket) {
  std::array<char, 4096> buffer{};
  ::recv(socket, buffer.data(), buffer.size(), 0);
  const std::string_view input(buffer.data(), buffer.size());
  const std::string_view hint =
      input.find(" HTTP/1.") != std::string_view::npos
          ? "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: 34\r\n"
            "Connection: close\r\n\r\nthis port takes TLS; use https://\n"
          : "-ERR wrong-protocol this port takes TLS; use hollers://, or openssl s_client in "
            "place of telnet\r\n";
  ::send(socket, hint.data(), hint.size(), MSG_NOSIGNAL);
}

// The common name of a verified client certificate. Empty unless it has exactly one.
std::string certified_name(const SSL* session) {
  const X509* certificate = SSL_get0_peer_certificate(session);
  if (certificate == nullptr || SSL_get_verify_result(session) != X509_V_OK) return {};
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return {};
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  if (size < 0) return {};
  const auto release = [](unsigned char* memory) { OPENSSL_free(memory); };
  const std::unique_ptr<unsigned char, decltype(release)> owner(text);
  return {text, text + size};
}

std::string failure_reason(bufferevent* events) {
  const std::string refusal = certificate_refusal(bufferevent_openssl_get_ssl(events));
  if (!refusal.empty()) return "its certificate was refused: " + refusal;
  // Errors come newest first, and the oldest is the cause.
  const char* reason = "it left before the end";
  while (const unsigned long error = bufferevent_get_openssl_error(events)) {
    const char* text = ERR_GET_LIB(error) == 0 ? nullptr : ERR_reason_error_string(error);
    if (text != nullptr) reason = text;
  }
  return reason;
}

}  // namespace

struct Handshakes::Attempt {
  Handshakes& owner;
  const TlsContext& tls;
  OnReady on_ready;
  std::optional<Address> proxied_for;
  std::string peer;
  Descriptor socket;  // Until `events` has it.
  std::unique_ptr<ReadWatch> first_bytes;
  Handle<bufferevent> events;
  Clock::time_point listed_at = Clock::now();  // When it entered its current list.
  Attempts::iterator position;
  std::string source;

  void move(Attempts& from, Attempts& to) {
    to.splice(to.end(), from, position);
    listed_at = Clock::now();
  }
};

Handshakes::Handshakes(Loop& loop, core::Duration deadline, std::size_t memory,
                       OnFailure on_failure)
    : loop_(loop),
      deadline_(deadline),
      max_running_(std::clamp<std::size_t>(memory / kMaxHandshakeMemory, 4, kMaxRunning)),
      on_failure_(std::move(on_failure)),
      deadline_timer_(loop, [this] { fail_overdue(); }) {}

Handshakes::~Handshakes() = default;

void Handshakes::start(Descriptor socket, const std::optional<Address>& proxied_for,
                       const TlsContext* tls, OnReady on_ready) {
  if (tls == nullptr) {
    on_ready({.events = plain_bufferevent(loop_, std::move(socket)), .proxied_for = proxied_for});
    return;
  }
  const int number = socket.get();
  connected_.push_back({*this, *tls, std::move(on_ready), proxied_for,
                        proxied_for ? proxied_for->text() : peer_text(number), std::move(socket)});
  Attempt& attempt = connected_.back();
  attempt.position = std::prev(connected_.end());
  attempt.first_bytes =
      std::make_unique<ReadWatch>(loop_, number, [this, &attempt] { on_first_bytes(attempt); });
  deadline_timer_.start_if_idle(kDeadlineCheckInterval);
}

void Handshakes::on_first_bytes(Attempt& attempt) {
  attempt.first_bytes.reset();
  unsigned char first = 0;
  if (::recv(attempt.socket.get(), &first, 1, MSG_PEEK) != 1) {
    connected_.erase(attempt.position);  // Health checks close like this, so do not warn.
  } else if (first != SSL3_RT_HANDSHAKE) {
    send_tls_hint(attempt.socket.get());
    fail(connected_, attempt, "it does not speak TLS");
  } else {
    attempt.move(connected_, waiting_);
    attempt.source = attempt.proxied_for.value_or(peer_address(attempt.socket.get())).network();
    waiting_by_source_[attempt.source].push_back(&attempt);
    run_waiting();
  }
}

// Round-robin over source networks, newest attempt first, so that a flood of stalled handshakes
// from one network barely delays others.
Handshakes::Attempt& Handshakes::take_next() {
  auto next = waiting_by_source_.upper_bound(last_source_);
  if (next == waiting_by_source_.end()) next = waiting_by_source_.begin();
  last_source_ = next->first;
  Attempt& attempt = *next->second.back();
  next->second.pop_back();
  if (next->second.empty()) waiting_by_source_.erase(next);
  return attempt;
}

void Handshakes::run_waiting() {
  while (!waiting_.empty() && running_.size() < max_running_) {
    Attempt& attempt = take_next();
    attempt.move(waiting_, running_);
    attempt.events = own(bufferevent_openssl_socket_new(
        loop_.base(), attempt.socket.release(), attempt.tls.new_session().release(),
        BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(
        attempt.events.get(), nullptr, nullptr,
        [](bufferevent*, short what, void* context) {
          auto* ended = static_cast<Attempt*>(context);
          ended->owner.on_finished(*ended, what);
        },
        &attempt);
    bufferevent_enable(attempt.events.get(), EV_READ);
  }
}

void Handshakes::on_finished(Attempt& attempt, short what) {
  bufferevent* events = attempt.events.get();
  if (what & BEV_EVENT_CONNECTED) {
    attempt.on_ready({.events = std::move(attempt.events),
                      .certified_name = certified_name(bufferevent_openssl_get_ssl(events)),
                      .proxied_for = attempt.proxied_for});
    running_.erase(attempt.position);
  } else {
    fail(running_, attempt, failure_reason(events));
  }
  run_waiting();
}

void Handshakes::fail_overdue() {
  const auto has_one_older = [now = Clock::now()](const Attempts& list, core::Duration age) {
    return !list.empty() && now - list.front().listed_at > age;
  };
  const core::Duration deadline_under_load = std::min(deadline_ / 2, kDeadlineWhileOthersWait);
  while (has_one_older(connected_, deadline_)) {
    send_tls_hint(connected_.front().socket.get());
    fail(connected_, connected_.front(),
         "it sent nothing within " + core::format_duration(deadline_));
  }
  while (has_one_older(waiting_, deadline_)) {
    const auto oldest = waiting_by_source_.find(waiting_.front().source);
    oldest->second.pop_front();
    if (oldest->second.empty()) waiting_by_source_.erase(oldest);
    fail(waiting_, waiting_.front(), "too many others were ahead of it");
  }
  while (has_one_older(running_, waiting_.empty() ? deadline_ : deadline_under_load)) {
    fail(running_, running_.front(), "it took too long");
    run_waiting();
  }
  if (!connected_.empty() || !running_.empty()) deadline_timer_.start(kDeadlineCheckInterval);
}

void Handshakes::fail(Attempts& list, Attempt& attempt, std::string_view reason) {
  on_failure_(attempt.peer, reason);
  list.erase(attempt.position);
}

void Handshakes::close_all() {
  connected_.clear();
  waiting_.clear();
  waiting_by_source_.clear();
  running_.clear();
}

}  // namespace holler::net
