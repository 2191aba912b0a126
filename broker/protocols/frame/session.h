#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "broker/protocols/frame/frame_writer.h"
#include "broker/protocols/frame/handshake.h"
#include "broker/protocols/frame/publish_credit.h"
#include "broker/protocols/frame/publisher.h"
#include "broker/protocols/frame/queue_commands.h"
#include "broker/protocols/frame/result_queue.h"
#include "broker/protocols/frame/subscriptions.h"
#include "broker/session/session.h"
#include "proto/splitter.h"

namespace holler::frame {

// One connection of the frame protocol. It parses the input and has each frame run, in order. It
// owns the other classes of this folder, and all run on the connection's thread.
class Session final : public session::Session {
 public:
  explicit Session(session::SessionContext& context);

 private:
  // Shared by the sessions of one thread.
  struct ThreadState {
    v1::ClientFrame frame;  // Reused, so that parsing seldom allocates.
    std::size_t bytes_since_clear = 0;
    std::size_t publishers = 0;
  };
  // A frame that waits for storage to answer an earlier one, or for more work budget.
  struct Suspended {
    v1::ClientFrame frame;
    std::optional<Cursor> next;  // Not set if it has not begun.
    std::size_t memory = 0;
  };

  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  void write_final_error(const core::Error& error) override;
  session::Sinks sinks() override { return {&subscriptions_, &publisher_, &subscriptions_}; }
  void on_closing(bool discard_backlog) override { writer_.release_withheld(discard_backlog); }
  void on_closed() override;
  void on_login(const core::Refusal& refusal) override;
  void on_resumed() override { grant_credit(); }

  // A refusal from these two ends the connection.
  core::Refusal handle(const wire::Splitter::Event& event);
  core::Refusal dispatch(v1::ClientFrame& frame);
  // Goes on with a Publish or a Settle. False if it is not finished.
  bool run_items(const v1::ClientFrame& frame, Cursor& next);
  bool must_wait_for_storage(const v1::ClientFrame& frame) const;
  void suspend(v1::ClientFrame& frame, std::optional<Cursor> next);
  void continue_suspended();
  void grant_credit();

  session::SessionContext& context_;
  std::shared_ptr<ThreadState> shared_;
  wire::Splitter splitter_;
  std::unique_ptr<Suspended> suspended_;
  PublishCredit credit_{shared_->publishers};
  FrameWriter writer_{context_};
  ResultQueue results_{context_, writer_};
  Handshake handshake_{context_, writer_};
  Publisher publisher_{context_, writer_, results_};
  Subscriptions subscriptions_{context_, writer_};
  QueueCommands queues_{context_, writer_, results_};
};

}  // namespace holler::frame
