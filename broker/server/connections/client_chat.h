#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/server/connections/client_services.h"
#include "broker/session/chat.h"

namespace holler::server {

// Takes one client's nick, and answers its questions about who is there, within its rights.
class ClientChat final : public session::Chat {
 public:
  ClientChat(Client& client, ClientServices& services) : client_(client), services_(services) {}

  void take_nick(std::string_view wanted, std::string_view secret,
                 std::function<void(const core::Refusal&)> done) override;
  std::string_view nick() const override;
  std::vector<std::string> subscribed_rooms() const override;
  session::ChatListing list_people(std::string_view room) override;
  session::ChatListing list_rooms() override;
  void list_subscribers(std::string_view topic,
                        std::function<void(const session::SubscriberListing&)> done) override;

 private:
  // With all changes so far applied.
  pubsub::Presence& settled_presence() const;

  Client& client_;
  ClientServices& services_;
};

}  // namespace holler::server
