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
    unobserved_.push_back({confirmation->state, error, frame.id, frame.threads});
    --without_future;
  }
  if (unobserved_.size() > sweep_at_) {
    sweep([](const Unobserved& each) { return each.future.use_count() == 1; });
    sweep_at_ = 2 * unobserved_.size() + 64;
  }
  if (without_future > 0) {
    on_error_({error.code(), std::to_string(without_future) +
                                 (frame.kind == PendingFrame::Kind::kSettle ? " job" : " message") +
                                 (without_future == 1 ? ": " : "s: ") + std::string(error.text())});
    record(error, frame.id, frame.threads);
  }
}

void FailureReporter::record(const Error& error, std::uint64_t frame,
                             const std::vector<std::thread::id>& threads) {
  const auto record_for = [&](std::thread::id thread) {
    Failure& failure = unthrown_.try_emplace(thread, Failure{error, frame, frame}).first->second;
    if (frame < failure.first_frame) failure = {error, frame, failure.last_frame};
    failure.last_frame = std::max(failure.last_frame, frame);
  };
  record_for({});
  std::ranges::for_each(threads, record_for);
}

void FailureReporter::sweep(const std::function<bool(const Unobserved&)>& is_due) {
  std::erase_if(unobserved_, [&](const Unobserved& each) {
    const bool is_leaving = is_due(each);
    if (each.future->is_observed()) return true;
    if (is_leaving) record(each.error, each.frame, each.threads);
    return is_leaving;
  });
}

void FailureReporter::throw_unflushed(std::uint64_t last_id) {
  sweep([=](const Unobserved& each) { return each.frame <= last_id; });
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
