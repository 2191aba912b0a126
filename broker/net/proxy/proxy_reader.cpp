#include "broker/net/proxy/proxy_reader.h"

#include <event2/event.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string>

#include "broker/net/events.h"
#include "broker/net/loop.h"
#include "broker/net/proxy/proxy_header.h"

namespace holler::net {

class ProxyReader::Pending {
 public:
  Pending(ProxyReader& owner, Descriptor socket, OnHeader on_header)
      : owner_(owner),
        on_header_(std::move(on_header)),
        socket_(std::move(socket)),
        readable_(own(event_new(
            owner.loop_.base(), socket_.get(), EV_READ | EV_PERSIST,
            [](int, short, void* self) { static_cast<Pending*>(self)->read(); }, this))),
        deadline_(owner.loop_,
                  [this] { fail("none came within " + core::format_duration(owner_.deadline_)); }) {
  }

  void start(std::list<Pending>::iterator position) {
    position_ = position;
    event_add(readable_.get(), nullptr);
    deadline_.start(owner_.deadline_);
  }

 private:
  void read() {
    std::array<char, ProxyHeader::kLargest> buffer{};
    const ssize_t peeked = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_PEEK);
    if (peeked < 0 && errno == EAGAIN) return;
    if (peeked <= 0) {
      owner_.pending_.erase(position_);  // Health checks close like this, so do not warn.
      return;
    }
    const std::size_t known = bytes_.size();
    bytes_.append(buffer.data(), static_cast<std::size_t>(peeked));
    const ProxyHeader header = parse_proxy_header(bytes_);
    const bool is_complete = header.kind == ProxyHeader::Kind::kComplete;
    ::recv(socket_.get(), buffer.data(), (is_complete ? header.size : bytes_.size()) - known, 0);
    if (is_complete) {
      readable_.reset();
      on_header_(std::move(socket_), header.client);
      owner_.pending_.erase(position_);
    } else if (header.kind == ProxyHeader::Kind::kMalformed) {
      fail("it sent something else");
    }
  }

  void fail(std::string_view reason) {
    constexpr std::string_view kHint =
        "-ERR wrong-protocol this address is among --trusted-proxies, so it must start with a "
        "PROXY header\r\n";
    ::send(socket_.get(), kHint.data(), kHint.size(), MSG_NOSIGNAL);
    owner_.on_failure_(peer_text(socket_.get()), reason);
    owner_.pending_.erase(position_);
  }

  ProxyReader& owner_;
  OnHeader on_header_;
  Descriptor socket_;
  Handle<event> readable_;
  Timer deadline_;
  std::string bytes_;
  std::list<Pending>::iterator position_;
};

ProxyReader::ProxyReader(Loop& loop, core::Duration deadline, OnFailure on_failure)
    : loop_(loop), deadline_(deadline), on_failure_(std::move(on_failure)) {}

ProxyReader::~ProxyReader() = default;

void ProxyReader::start(Descriptor socket, OnHeader on_header) {
  pending_.emplace_front(*this, std::move(socket), std::move(on_header));
  pending_.front().start(pending_.begin());
}

void ProxyReader::abandon_all() { pending_.clear(); }

}  // namespace holler::net
