#include "client/src/send/failure_reporter.h"

#include <algorithm>

namespace holler::detail {

void FailureReporter::fail(const PendingFrame& frame, std::uint32_t first, std::uint32_t count,
                           const Error& error) {
  std::uint32_t without_future = count;
  auto confirmation =
      std::ranges::lower_bound(frame.confirmations, first, {}, &PendingFrame::Confirmation::index);
  for (; confirmation != frame.confirmations.end() && confirmation->index - first < count;
       ++confirmation) {
    confirmation->state->complete(error);
    --without_future;
  }
  if (without_future > 0) {
    on_error_({error.code(), std::to_string(without_future) +
                                 (frame.kind == PendingFrame::Kind::kSettle ? " job" : " message") +
                                 (without_future == 1 ? ": " : "s: ") + std::string(error.text())});
  }

  const auto record = [&](std::thread::id thread) {
    Failure& failure =
        unthrown_.try_emplace(thread, Failure{error, frame.id, frame.id}).first->second;
    failure.first_frame = std::min(failure.first_frame, frame.id);
    failure.last_frame = std::max(failure.last_frame, frame.id);
  };
  record({});
  std::ranges::for_each(frame.threads, record);
}

void FailureReporter::throw_unflushed(std::uint64_t last_id) {
  std::optional<Error> error;
  for (const std::thread::id thread : {std::this_thread::get_id(), std::thread::id()}) {
    const auto found = unthrown_.find(thread);
    if (found == unthrown_.end() || found->second.first_frame > last_id) continue;
    if (!error) error = found->second.error;
    if (found->second.last_frame <= last_id) unthrown_.erase(found);
  }
  if (error) throw Error(*error);
}

}  // namespace holler::detail
