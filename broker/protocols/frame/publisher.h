#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/protocols/frame/frame_writer.h"
#include "broker/protocols/frame/result_queue.h"
#include "broker/session/sinks.h"

namespace holler::frame {

// How far a Publish or a Settle frame has been run.
struct Cursor {
  int batch = 0;
  int item = 0;            // The message in that batch, or the job of a Settle.
  std::size_t offset = 0;  // Of the message's payload.
};

// Runs a session's Publish and Request frames, and writes the replies to its requests.
class Publisher final : public session::ReplySink {
 public:
  Publisher(session::SessionContext& context, FrameWriter& writer, ResultQueue& results)
      : context_(context), writer_(writer), results_(results) {}

  // Goes on from `next`. False if the client's work budget ran out before the end of the frame.
  bool publish(const v1::Publish& frame, Cursor& next);
  void request(const v1::Request& frame);

 private:
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  void on_request_failed(std::uint64_t request, const core::Error& error) override {
    writer_.write_result(request, error);
  }
  bool publish_batch(const v1::Batch& batch, Cursor& next);

  session::SessionContext& context_;
  FrameWriter& writer_;
  ResultQueue& results_;
};

}  // namespace holler::frame
