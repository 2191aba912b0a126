#pragma once

#include <future>
#include <vector>

#include "broker/app/declarer.h"
#include "broker/app/log.h"
#include "broker/app/settings/options.h"
#include "broker/net/events.h"
#include "broker/net/socket.h"
#include "broker/server/broker.h"

namespace holler::app {

// On SIGHUP, reads the settings again on another thread, and gives the running broker the new users
// and certificates, both or neither, and then the file's declarations. It lives on the first
// shard's thread.
class Reloader {
 public:
  struct Setup {
    Sources sources;
    Options running;
    std::vector<net::Address> addresses;
    net::TlsContext* tls;  // Null without TLS.
  };

  // Keeps a SIGHUP waiting until there is a Reloader. To be called before any thread starts.
  static void defer_signal();

  Reloader(Setup setup, server::Broker& broker, Declarer& declarer, Log& log);

 private:
  void start();
  Options load() const;
  void finish_if_loaded();

  const Setup setup_;
  server::Broker& broker_;
  Declarer& declarer_;
  Log& log_;
  net::Timer poll_timer_;
  net::SignalWatch on_hangup_;
  auth::Access current_access_;  // Changes only while nothing is loading.
  bool requested_again_ = false;
  std::future<Options> loading_;  // Last, so that its thread ends before what it reads.
};

// "2 users", "no users, so everyone may do everything" and the like.
std::string describe(const auth::Access& access);

}  // namespace holler::app
