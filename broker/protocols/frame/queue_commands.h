#pragma once

#include <cstdint>

#include "broker/protocols/frame/frame_writer.h"
#include "broker/protocols/frame/result_queue.h"

namespace holler::frame {

// Runs a session's frames that manage queues, history rules and backups, or settle jobs.
class QueueCommands {
 public:
  QueueCommands(session::SessionContext& context, FrameWriter& writer, ResultQueue& results)
      : context_(context), writer_(writer), results_(results) {}

  // False if the frame is of another kind.
  bool run(const v1::ClientFrame& frame);
  // Goes on from `next_job`. False if the client's work budget ran out before the end of the frame.
  bool settle(const v1::Settle& frame, int& next_job);
  // Whether an unanswered command may change which topics are stored.
  bool is_changing_routes() const { return route_changes_ > 0; }

 private:
  void manage(const v1::ManageQueue& frame);
  void submit(std::uint64_t id, engine::Command command, bool changes_routes = false);

  session::SessionContext& context_;
  FrameWriter& writer_;
  ResultQueue& results_;
  std::uint32_t route_changes_ = 0;
};

}  // namespace holler::frame
