#include "tests/bench/library.h"

#include <fmt/format.h>
#include <holler/client.h>
#include <nats/nats.h>

#include <future>
#include <stdexcept>
#include <utility>

#include "tests/bench/contestant.h"

namespace holler::bench {
namespace {

class HollerLibrary final : public Library {
 public:
  HollerLibrary(const std::string& url, const std::string& topic, Receiver receiver)
      : publisher_(Client::connect(url)),
        subscriber_(Client::connect(url)),
        subscription_(subscriber_.subscribe(
            topic, [receiver = std::move(receiver)](const holler::Message& message) {
              receiver(message.topic(), message.payload());
            })) {}

  void publish(const Message& message) override {
    publisher_.publish(message.topic, message.payload);
  }
  void flush() override { publisher_.flush(); }

 private:
  Client publisher_;
  Client subscriber_;
  Subscription subscription_;
};

void check(natsStatus status) {
  if (status == NATS_OK) return;
  throw std::runtime_error(fmt::format("nats.c: {}", natsStatus_GetText(status)));
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

Owned<natsConnection> connect_to_nats(std::uint16_t port) {
  constexpr int kBufferSize = 128 * kKiB;
  natsOptions* made = nullptr;
  check(natsOptions_Create(&made));
  const Owned<natsOptions> options(made, natsOptions_Destroy);
  check(natsOptions_SetURL(made, fmt::format("nats://127.0.0.1:{}", port).c_str()));
  check(natsOptions_SetIOBufSize(made, kBufferSize));
  natsConnection* connection = nullptr;
  check(natsConnection_Connect(&connection, made));
  return {connection, natsConnection_Destroy};
}

class NatsLibrary final : public Library {
 public:
  NatsLibrary(std::uint16_t port, const std::string& topic, Receiver receiver)
      : receiver_(std::move(receiver)),
        publisher_(connect_to_nats(port)),
        subscriber_(connect_to_nats(port)) {
    natsSubscription* made = nullptr;
    check(natsConnection_Subscribe(&made, subscriber_.get(), topic.c_str(), on_message, this));
    subscription_.reset(made);
    check(natsSubscription_SetPendingLimits(made, -1, -1));
    check(natsConnection_Flush(subscriber_.get()));
    check(natsSubscription_SetOnCompleteCB(
        made, [](void* self) { static_cast<NatsLibrary*>(self)->finished_.set_value(); }, this));
  }
  // Destroying a subscription does not wait for its callback.
  ~NatsLibrary() override {
    const std::future<void> finished = finished_.get_future();
    subscription_.reset();
    finished.wait();
  }

  void publish(const Message& message) override {
    check(natsConnection_Publish(publisher_.get(), message.topic.c_str(), message.payload.data(),
                                 static_cast<int>(message.payload.size())));
  }
  void flush() override { check(natsConnection_Flush(publisher_.get())); }

 private:
  static void on_message(natsConnection*, natsSubscription*, natsMsg* message, void* self) {
    const Owned<natsMsg> owned(message, natsMsg_Destroy);
    static_cast<NatsLibrary*>(self)->receiver_(
        natsMsg_GetSubject(message),
        {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))});
  }

  Receiver receiver_;
  std::promise<void> finished_;
  Owned<natsConnection> publisher_;
  Owned<natsConnection> subscriber_;
  Owned<natsSubscription> subscription_{nullptr, natsSubscription_Destroy};
};

}  // namespace

std::unique_ptr<Library> holler_library(const Broker& broker, const std::string& topic,
                                        Library::Receiver receiver) {
  return std::make_unique<HollerLibrary>(broker.process().await_line("frames on "), topic,
                                         std::move(receiver));
}

std::unique_ptr<Library> nats_library(const Broker& broker, const std::string& topic,
                                      Library::Receiver receiver) {
  return std::make_unique<NatsLibrary>(broker.port(), topic, std::move(receiver));
}

}  // namespace holler::bench
