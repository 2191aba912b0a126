#include "client/cli/receipts.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/cli/output.h"

namespace holler::cli {
namespace {

constexpr std::size_t kMostUnanswered = 32 * 1024;
// Asking whether an answer has come costs more than publishing a short line.
constexpr std::size_t kLookEvery = 16 * 1024;

}  // namespace

void Receipts::add(Future<void> receipt, std::size_t bytes) {
  unanswered_.push_back(std::move(receipt));
  if (unanswered_.size() > kMostUnanswered) wait_for_oldest();
  bytes_since_look_ += bytes + 1;
  if (bytes_since_look_ < kLookEvery) return;
  bytes_since_look_ = 0;
  while (!unanswered_.empty() && unanswered_.front().wait_for(Duration::zero())) wait_for_oldest();
}

void Receipts::wait_for_all() {
  while (!unanswered_.empty()) wait_for_oldest();
}

void Receipts::wait_for_oldest() {
  const std::uint64_t line = ++answered_;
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

std::string Receipts::describe(const std::vector<Range>& lines) {
  std::string text = lines.front().first == lines.back().last ? "line " : "lines ";
  for (const Range& range : lines) {
    if (&range != &lines.front()) text += ", ";
    text += std::to_string(range.first);
    if (range.last != range.first) text += fmt::format("-{}", range.last);
  }
  return text;
}

void Receipts::report() const {
  if (!any_failed()) return;
  for (const auto& [error, lines] : failures_) {
    note(fmt::format("{} ({}): {}", error.code() == Error::kUnknown ? "in doubt" : "refused",
                     error.code(), describe(lines)));
  }
  note(fmt::format("any other line up to {} was accepted, and none after it was sent", answered_));
  throw Error(failures_.front().error);
}

}  // namespace holler::cli
