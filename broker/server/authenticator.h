#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/net/stream.h"
#include "broker/server/login_queue.h"
#include "broker/server/user_table.h"

namespace holler::server {

class Client;
class Shard;

// Gives a shard's clients their passes, and takes them back: at a login, a reload or a departure.
class Authenticator {
 public:
  Authenticator(Shard& shard, std::shared_ptr<const UserTable> roster);

  const UserTable& user_table() const { return *user_table_; }
  void replace_user_table(std::shared_ptr<const UserTable> roster);

  // A new client is the user that its certificate names, or else anonymous if that is allowed, or
  // else has a deadline to log in.
  void greet(Client& client, std::string_view certified_name);
  void log_in(Client& client, std::string_view user, std::string_view password);
  core::Refusal log_in_by_certificate(Client& client, std::string_view user);
  void log_out(Client& client);
  // Connections without a login give way by their address, so it is counted under the new one.
  void note_new_address(Client& client);
  // Makes the client's successor, and moves the login over.
  void pass_on(Client& client, net::Stream stream);
  void read_answers();
  core::Error refuse_as_full();

  // Brings the user's count of subscriptions up to date with the client's.
  static void count_subscriptions(Client& client);
  // `pass` may be null.
  static void set_account(Client& client, const Account* pass);

 private:
  using Clock = std::chrono::steady_clock;

  core::Refusal conclude(Client& client, const Login& login);
  core::Refusal admit(Client& client, const Account& pass, bool by_password);
  // Counts the client as one that has `pass`, which may be null. False if there is no room.
  bool count_connection(Client& client, const Account* pass);
  void set_login_deadline(const Client& client);
  static void apply_rights(Client& client);
  void close_latecomers();

  Shard& shard_;
  std::shared_ptr<const UserTable> user_table_;
  std::deque<std::pair<Clock::time_point, core::ClientId>> deadlines_;
  net::Timer timer_;
};

}  // namespace holler::server
