#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "broker/protocols/frame/batch_result.h"
#include "broker/protocols/frame/frame_writer.h"

namespace holler::frame {

// Runs the frames that carry many items: the messages of a Publish and the jobs of a Settle. It
// writes their Results in the order of the frames, each once storage has answered all its commands.
class BatchRunner {
 public:
  BatchRunner(session::SessionContext& context, FrameWriter& writer)
      : context_(context), writer_(writer) {}

  // Returns false if the client's work budget runs out before the end of the frame. The next call
  // must then pass the same frame, and continues it.
  bool run(const v1::ClientFrame& frame);
  void clear() { results_.clear(); }

 private:
  // How far the current frame has been run.
  struct Cursor {
    int batch = 0;
    int item = 0;            // The message in that batch, or the job of a Settle.
    std::size_t offset = 0;  // Of the message's payload.
  };
  // Items of one frame that are consecutive entries of one storage command.
  struct StoredRange {
    session::BatchEntry first;
    std::uint32_t first_item = 0;
    std::uint32_t count = 1;
  };
  struct PendingResult {
    BatchResult result;
    std::list<StoredRange> ranges;
    std::size_t unanswered = 1;  // Ranges, plus one until the whole frame has been run.
  };

  // These three return false if the work budget ran out.
  bool publish(const v1::Publish& frame);
  bool publish(const v1::Batch& batch);
  bool settle(const v1::Settle& frame);
  void record(const session::PublishResult& outcome);
  void count_answer(PendingResult& pending);

  session::SessionContext& context_;
  FrameWriter& writer_;
  std::list<PendingResult> results_;
  Cursor next_;
  std::uint32_t next_index_ = 0;    // Of the next item, counted over the whole frame.
  std::size_t outcomes_asked_ = 0;  // In the current frame.
  bool is_mid_frame_ = false;
};

}  // namespace holler::frame
