#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "broker/protocols/frame/batch_result.h"
#include "broker/protocols/frame/frame_writer.h"

namespace holler::frame {

// Collects the outcome of each item of Publish and Settle frames, and writes their Results in the
// order of the frames, each once storage has answered all its commands.
class ResultQueue {
 public:
  ResultQueue(session::SessionContext& context, FrameWriter& writer)
      : context_(context), writer_(writer) {}

  void begin_frame(std::uint64_t id);
  // These two record the frame's next item.
  void add_accepted() { ++next_index_; }
  void add(const session::PublishResult& outcome);
  void end_frame() { count_answer(entries_.back()); }
  void clear() { entries_.clear(); }

 private:
  // Items of one frame that are consecutive entries of one storage command.
  struct Run {
    session::BatchEntry first;
    std::uint32_t first_item = 0;
    std::uint32_t count = 1;
  };
  struct Entry {
    BatchResult result;
    std::list<Run> runs;
    std::size_t unanswered = 1;  // Runs, and one more until end_frame().
  };

  void count_answer(Entry& entry);

  session::SessionContext& context_;
  FrameWriter& writer_;
  std::list<Entry> entries_;
  std::uint32_t next_index_ = 0;
};

}  // namespace holler::frame
