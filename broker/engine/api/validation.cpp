#include "broker/engine/api/validation.h"

#include <fmt/format.h>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/jobs.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/api/work_queue.h"

namespace holler::engine {
namespace {

constexpr Duration kLongestDuration = std::chrono::days(3650);

Refusal check_name_size(std::string_view name) {
  if (name.size() <= core::kMaxNameSize) return std::nullopt;
  return Error{ErrorCode::kSyntax, "a name or a routing key may have 255 bytes"};
}

Refusal check_job_id(std::optional<std::uint64_t> id) {
  constexpr std::uint64_t kLargestId = std::uint64_t{1} << 62U;
  if (!id || (*id > 0 && *id <= kLargestId)) return std::nullopt;
  return Error{ErrorCode::kSyntax, "a job's id is a number from a listing of jobs"};
}

struct Validator {
  Refusal operator()(const DeclareExchange& command) const {
    return first_refusal(
        {check_name_size(command.name), check_name_size(command.spec.alternate.value_or(""))});
  }
  Refusal operator()(const Bind& command) const { return check_name_size(command.key); }
  Refusal operator()(const Keep& command) const {
    return first_refusal({core::check_pattern(command.pattern),
                          check_range("count", command.count, 1, kMaxCount),
                          check_range("age", command.age, Duration(1))});
  }
  Refusal operator()(const StartReplay& command) const {
    return first_refusal({core::check_pattern(command.pattern),
                          check_range("last", command.start.last, 0, kMaxCount)});
  }
  Refusal operator()(const Unbind& command) const {
    return core::check_stored_pattern(command.pattern);
  }
  Refusal operator()(const Forget& command) const {
    return core::check_stored_pattern(command.pattern);
  }
  Refusal operator()(const Peek& command) const {
    return check_range("count", command.count, 1, 1000);
  }
  Refusal operator()(const ChangeQueue& command) const { return check_change(command); }
  Refusal operator()(const ListJobs& command) const {
    if (!command.state.empty() && !core::equal_ignoring_case(command.state, "all") &&
        !job_status_named(command.state)) {
      return Error{ErrorCode::kSyntax, "state is held, ready, blocked, delayed, dead or all"};
    }
    return first_refusal(
        {check_range("count", command.count, 1, 1000), check_job_id(command.only_job)});
  }
  Refusal operator()(const ManageJob& command) const { return check_job_id(command.job); }
  Refusal operator()(const Consume& command) const {
    return first_refusal({check_range("prefetch", command.prefetch, 1, kMaxHeldPerClient),
                          check_range("deadline", command.deadline, Duration(1))});
  }
  Refusal operator()(const SettleClaim& command) const { return (*this)(command.settle); }
  Refusal operator()(const Settle& command) const {
    return check_range("delay", command.delay, Duration(0));
  }
  Refusal operator()(const auto& /*command*/) const { return std::nullopt; }
};

}  // namespace

Refusal check_range(std::string_view name, std::optional<std::uint64_t> value, std::uint64_t least,
                    std::uint64_t most) {
  if (!value || (*value >= least && *value <= most)) return std::nullopt;
  return Error{ErrorCode::kSyntax, fmt::format("{} is from {} to {}", name, least, most)};
}

Refusal check_range(std::string_view name, std::optional<Duration> value, Duration least) {
  if (!value || (*value >= least && *value <= kLongestDuration)) return std::nullopt;
  return Error{ErrorCode::kSyntax,
               fmt::format("{} is from {} to {}", name, core::format_duration(least),
                           core::format_duration(kLongestDuration))};
}

Refusal first_refusal(std::initializer_list<Refusal> refusals) {
  for (const Refusal& refusal : refusals) {
    if (refusal) return refusal;
  }
  return std::nullopt;
}

Refusal validate(const core::MessageOptions& options) {
  return first_refusal(
      {check_range("delay", options.delay, Duration(0)),
       check_range("priority", options.priority, 0, 9),
       check_range("the size of an id", options.id.size(), 0, core::kMaxNameSize),
       check_range("the size of a key", options.key.size(), 0, core::kMaxNameSize),
       check_range("expiration", options.envelope ? options.envelope->expiration : std::nullopt,
                   Duration(0)),
       check_range("delay", options.envelope ? options.envelope->delay : Duration(0),
                   Duration(0))});
}

Refusal validate(const Command& command) { return std::visit(Validator(), command); }

Refusal check_without_queue(const core::MessageOptions& options, std::string_view topic) {
  if (options.delay > Duration(0)) {
    return Error{ErrorCode::kNoQueue,
                 fmt::format("only a queue can delay a message, and none takes {}", topic)};
  }
  if (!options.requires_queue) return std::nullopt;
  return Error{ErrorCode::kNoQueue,
               fmt::format("no queue takes {}; check the topic, or declare a queue for it", topic)};
}

Error reserved_name(std::string_view name) {
  return {ErrorCode::kDenied,
          name.empty() ? "the default exchange cannot be declared, deleted or bound"
                       : fmt::format("{} begins with amq., which is for the broker's own names",
                                     core::quote(name))};
}

Error history_was_trimmed() {
  return {ErrorCode::kGap,
          "some of those messages are no longer kept; after=0 reads all that remains"};
}

}  // namespace holler::engine
