#include "broker/engine/schedule/task.h"

#include <fmt/format.h>

namespace holler::engine {

void Task::report(Answer& to) {
  to.count += progress.count;
  to.committed = progress.committed;

  const auto* batch = std::get_if<Publish>(&submission.command);
  to.has_independent_entries = batch != nullptr && !batch->stops_at_error;
  if (!progress.failures.empty() || !progress.outcomes.empty()) {
    to.results =
        std::make_shared<Results>(Results{.failures = std::exchange(progress.failures, {}),
                                          .outcomes = std::exchange(progress.outcomes, {})});
  }
}

Answer Task::make_answer(Refusal refusal) {
  Answer made{submission.command_id, std::move(refusal)};
  report(made);
  return made;
}

std::optional<Answer> Task::make_partial_answer() const {
  const auto* batch = std::get_if<Publish>(&submission.command);
  if (batch == nullptr || !batch->wants_partial_answers || progress.count == 0 ||
      progress.awaits_remote_copies)
    return std::nullopt;
  return Answer{.command_id = submission.command_id,
                .count = progress.count,
                .results = std::make_shared<Results>(
                    Results{.failures = progress.failures, .outcomes = progress.outcomes}),
                .partial_entries = progress.count,
                .has_independent_entries = true,
                .committed = progress.committed};
}

void Task::add_deliveries_to(std::unordered_set<DeliveryId>& settled) const {
  const auto add = [&](const Settle& settle) {
    settled.insert(settle.deliveries.begin(), settle.deliveries.end());
  };
  if (const auto* settle = std::get_if<Settle>(&submission.command)) add(*settle);
  if (const auto* claim = std::get_if<SettleClaim>(&submission.command)) {
    settled.insert(claim->receipt.delivery);
  }
  if (const auto* batch = std::get_if<Publish>(&submission.command)) {
    for (const Settle& settle : batch->settlements) add(settle);
  }
}

void refuse_after_rollback(Answer& answer, const Error& error) {
  Answer undone{.command_id = answer.command_id,
                .refusal = error,
                .count = answer.committed,

                .partial_entries = answer.partial_entries,
                .survives_rollback = true};
  if (undone.count > 0 && !answer.has_independent_entries) {
    undone.refusal->text = fmt::format("only the first {} were done: {}", undone.count, error.text);
  }
  if (undone.count > 0 && answer.results) {
    Results results = *answer.results;
    std::erase_if(results.failures,
                  [&](const EntryFailure& each) { return each.index >= undone.count; });
    undone.results = std::make_shared<Results>(std::move(results));
  }
  answer = std::move(undone);
}

}  // namespace holler::engine
