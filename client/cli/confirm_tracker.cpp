#include "client/cli/confirm_tracker.h"

#include <fmt/format.h>

#include <algorithm>

namespace holler::cli {
namespace {

constexpr std::size_t kMaxUnanswered = 32 * 1024;
// Asking whether an answer has come costs more than publishing a short line.
constexpr std::size_t kCheckEveryBytes = 16 * 1024;

}  // namespace

void ConfirmTracker::add(Future<void> confirmation, std::size_t bytes) {
  unanswered_.push_back(std::move(confirmation));
  if (unanswered_.size() > kMaxUnanswered) wait_for_oldest();
  bytes_since_check_ += bytes + 1;
  if (bytes_since_check_ < kCheckEveryBytes) return;
  bytes_since_check_ = 0;
  while (!unanswered_.empty() && unanswered_.front().wait_for(Duration::zero())) wait_for_oldest();
}

void ConfirmTracker::wait_for_all() {
  while (!unanswered_.empty()) wait_for_oldest();
}

void ConfirmTracker::wait_for_oldest() {
  const std::uint64_t line = ++answered_count_;
  try {
    unanswered_.front().get();
  } catch (const Error& error) {
    const auto same = std::ranges::find(failures_, error.code(),
                                        [](const Failure& each) { return each.error.code(); });
    if (same == failures_.end()) {
      failures_.push_back({error, {{line, line}}});
    } else if (same->lines.back().last + 1 == line) {
      same->lines.back().last = line;
    } else {
      same->lines.push_back({line, line});
    }
  }
  unanswered_.pop_front();
}

std::string ConfirmTracker::describe(const std::vector<Range>& lines) {
  std::string text = lines.front().first == lines.back().last ? "line " : "lines ";
  for (const Range& range : lines) {
    if (&range != &lines.front()) text += ", ";
    text += std::to_string(range.first);
    if (range.last != range.first) text += fmt::format("-{}", range.last);
  }
  return text;
}

void ConfirmTracker::report(const std::function<void(std::string_view)>& print) const {
  if (!any_failed()) return;
  for (const auto& [error, lines] : failures_) {
    print(fmt::format("{} ({}): {}", error.code() == Error::kUnknown ? "in doubt" : "refused",
                      error.code(), describe(lines)));
  }
  print(fmt::format("any other line up to {} was accepted, and none after it was sent",
                    answered_count_));
  throw Error(failures_.front().error);
}

}  // namespace holler::cli
