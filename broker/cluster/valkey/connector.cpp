#include "broker/cluster/valkey/connector.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "broker/net/loop.h"
#include "client/common/platform.h"

namespace holler::cluster {
namespace {

constexpr core::Duration kLookupPoll{2};

// Nothing if the name is unknown.
std::vector<net::Address> look_up(const std::string& host) {
  try {
    return net::resolve(host);
  } catch (const std::runtime_error&) {
    return {};
  }
}

// A session that verifies that the server's certificate is for `host`.
net::Handle<ssl_st> new_tls_session(const net::TlsContext& tls, std::string host) {
  auto session = tls.new_session();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), host.c_str()) != 1) {
    if (host.ends_with('.')) host.pop_back();
    if (SSL_set1_host(session.get(), host.c_str()) != 1) throw std::bad_alloc();
    SSL_ctrl(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  }
  return session;
}

}  // namespace

// A DNS lookup cannot be cancelled, so it runs on a detached thread.
Connector::Connector(net::Loop& loop, const Target& target,
                     std::function<void(net::Stream)> on_ready,
                     std::function<void(const std::string&)> on_failure)
    : loop_(loop),
      target_(target),
      on_ready_(std::move(on_ready)),
      on_failure_(std::move(on_failure)),
      timer_(loop, [this] { on_timer(); }) {
  std::packaged_task lookup(look_up);
  lookup_ = lookup.get_future();
  std::thread(std::move(lookup), target.server.host).detach();
  timer_.start(kLookupPoll);
}

void Connector::on_timer() {
  if (!lookup_.valid()) {
    if (events_) try_next("it did not answer within " + core::format_duration(target_.timeout));
  } else if (lookup_.wait_for(core::Duration(0)) == std::future_status::ready) {
    addresses_ = lookup_.get();
    try_next("its name cannot be looked up");
  } else {
    timer_.start(kLookupPoll);
  }
}

void Connector::try_next(const std::string& last_failure) {
  events_.reset();
  if (tried_count_ == addresses_.size()) {
    on_failure_(last_failure);
    return;
  }
  net::Address& address = addresses_[tried_count_++];
  address.set_port(target_.server.port);
  net::Descriptor socket(platform::open_tcp_socket(address.storage.ss_family));
  const int on = 1;
  if (socket.get() < 0 ||
      ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
      (::connect(socket.get(), address.raw(), address.size) != 0 && errno != EINPROGRESS)) {
    try_next(std::generic_category().message(errno));
    return;
  }
  events_ = net::own(bufferevent_socket_new(loop_.base(), socket.release(), BEV_OPT_CLOSE_ON_FREE));
  bufferevent_socket_connect(events_.get(), nullptr, 0);
  bufferevent_setcb(
      events_.get(), nullptr, nullptr,
      [](bufferevent*, short what, void* self) { static_cast<Connector*>(self)->on_event(what); },
      this);
  timer_.start(target_.timeout);
}

void Connector::on_event(short what) {
  if ((what & BEV_EVENT_CONNECTED) == 0) {
    if (bufferevent_openssl_get_ssl(events_.get()) != nullptr) tried_count_ = addresses_.size();
    try_next(failure());
    return;
  }
  if (target_.tls == nullptr || bufferevent_openssl_get_ssl(events_.get()) != nullptr) {
    on_ready_({std::move(events_)});
    return;
  }
  bufferevent_event_cb callback = nullptr;
  bufferevent_getcb(events_.get(), nullptr, nullptr, &callback, nullptr);
  const int socket = bufferevent_getfd(events_.get());
  bufferevent_setfd(events_.get(), -1);
  auto session = new_tls_session(*target_.tls, target_.server.host);
  SSL_set_cert_cb(
      session.get(),
      [](SSL*, void* self) {
        static_cast<Connector*>(self)->was_asked_for_certificate_ = true;
        return 1;
      },
      this);
  events_ = net::own(bufferevent_openssl_socket_new(
      loop_.base(), socket, session.release(), BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE));
  bufferevent_setcb(events_.get(), nullptr, nullptr, callback, this);
  bufferevent_enable(events_.get(), EV_READ);
}

std::string Connector::failure() const {
  const SSL* session = bufferevent_openssl_get_ssl(events_.get());
  if (session == nullptr) return std::generic_category().message(errno);
  if (const long result = SSL_get_verify_result(session); result != X509_V_OK) {
    return std::string("its certificate is refused (") + X509_verify_cert_error_string(result) +
           "); check the name in the URL, and --cluster-ca";
  }
  return certificate_failure().value_or(
      "the TLS handshake failed; if that port has no TLS, write valkey://");
}

std::optional<std::string> Connector::certificate_failure() const {
  if (!was_asked_for_certificate_) return std::nullopt;
  return !target_.tls->identity().subject.empty()
             ? "it did not accept this broker's certificate; check that --cluster-certificate is "
               "still valid, and from an authority in its tls-ca-cert-file"
             : "it wants a client certificate; set --cluster-certificate and --cluster-key";
}

}  // namespace holler::cluster
