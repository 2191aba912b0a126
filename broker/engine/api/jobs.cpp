#include "broker/engine/api/jobs.h"

#include <array>

#include "broker/core/text/text.h"
#include "broker/engine/api/limits.h"

namespace holler::engine {
namespace {

constexpr auto kStatusNames =
    std::to_array<std::string_view>({"held", "ready", "blocked", "delayed", "dead"});

}  // namespace

std::string_view name_of(JobStatus status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

std::optional<JobStatus> job_status_named(std::string_view name) {
  for (std::size_t index = 0; index < kStatusNames.size(); ++index) {
    if (core::equal_ignoring_case(name, kStatusNames[index])) return static_cast<JobStatus>(index);
  }
  return std::nullopt;
}

std::string job_error(std::string_view text) {
  return core::printable_lines(text, kMaxJobErrorSize);
}

}  // namespace holler::engine
