#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "broker/protocols/frame/batch_runner.h"
#include "broker/protocols/frame/publish_credit.h"
#include "broker/protocols/frame/subscriptions.h"
#include "broker/session/session.h"
#include "proto/hello_sniffer.h"
#include "proto/splitter.h"

namespace holler::frame {

// One connection of the frame protocol. It parses the input and runs each frame, in order. It
// owns the other classes of this folder, and all run on the connection's thread.
class Session final : public session::Session, private session::ReplySink {
 public:
  explicit Session(session::SessionContext& context);

 private:
  // Shared by the sessions of one thread.
  struct ThreadState {
    v1::ClientFrame frame;  // Reused, so that parsing seldom allocates.
    std::size_t bytes_since_clear = 0;
    std::size_t publishers = 0;
  };
  // A frame that waits for the answer to an earlier one, or for more work budget.
  struct SuspendedFrame {
    v1::ClientFrame frame;
    bool has_begun = false;
    std::size_t memory = 0;
  };

  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  void write_final_error(const core::Error& error) override;
  session::Sinks sinks() override { return {&subscriptions_, this, &subscriptions_}; }
  void on_closing(bool discard_backlog) override;
  void on_closed() override;
  void on_login(const core::Refusal& login_refusal) override;
  void on_draining() override;
  void on_resumed() override { grant_credit(); }
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  void on_request_failed(std::uint64_t request, const core::Error& error) override {
    writer_.write_result(request, error);
  }

  bool awaits_hello() const { return hello_deadline_ != nullptr; }
  void refuse_protocol();
  // A refusal from these three ends the connection.
  core::Refusal parse_and_run(const wire::Splitter::Event& event);
  core::Refusal run(v1::ClientFrame& frame);
  core::Refusal run_hello(const v1::Hello& hello);
  void tell_waiting();
  void renew_token(const v1::RenewToken& frame);
  void set_nick(const v1::SetNick& frame);
  void list_presence(const v1::ListPresence& frame);
  void run_request(const v1::Request& frame);
  void run_switchover(const v1::Switchover& frame);
  void submit(StorageRequest request);
  void on_heartbeat_timeout();

  bool must_wait(const v1::ClientFrame& frame) const;
  void suspend(v1::ClientFrame& frame, bool has_begun);
  void continue_suspended();
  void grant_credit();

  session::SessionContext& context_;
  std::shared_ptr<ThreadState> thread_;
  wire::Splitter splitter_;
  std::unique_ptr<SuspendedFrame> suspended_;
  PublishCredit credit_{thread_->publishers};
  FrameWriter writer_{context_};
  BatchRunner batches_{context_, writer_};
  Subscriptions subscriptions_{context_, writer_};
  std::unique_ptr<net::Timer> hello_deadline_;     // Null once the Hello has come.
  std::unique_ptr<std::string> wanted_namespace_;  // From the Hello, until the login has ended.
  std::unique_ptr<net::Timer> waiting_timer_;      // While a login waits, if the Hello has asked.
  wire::HelloSniffer sniffer_;
  bool is_welcomed_ = false;
  bool awaits_chat_ = false;         // For the answer to a SetNick or a ListPresence.
  std::uint32_t heartbeat_ms_ = 0;   // As the Hello has asked.
  std::uint32_t route_changes_ = 0;  // Unanswered commands that may change which topics are stored.
};

}  // namespace holler::frame
