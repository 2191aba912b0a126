#include "broker/app/declarer.h"

#include <fmt/format.h>

#include <utility>

namespace holler::app {
namespace {

constexpr core::Duration kDeclareRetryInterval{250};
constexpr core::Duration kDeclarePatience = std::chrono::seconds(5);

}  // namespace

Declarer::Declarer(server::Broker& broker, Log& log)
    : broker_(broker),
      log_(log),
      submit_timer_(broker.main_loop(), [this] { submit_all(); }),
      patience_timer_(broker.main_loop(), [this] { report_tried(); }) {}

void Declarer::declare(std::vector<Declared> all, std::function<void()> on_tried) {
  ++round_;
  has_warned_ = false;
  tables_ = std::move(all);
  std::erase_if(tables_, [this](const Declared& table) {
    if (broker_.namespaces().find(table.namespace_name) != nullptr) return false;
    log_.error(table.place + ": not declared: the broker has met too many namespaces; restart it");
    return true;
  });
  on_tried_.push_back(std::move(on_tried));
  if (tables_.empty()) {
    report_tried();
    return;
  }
  // From the loop, which passes commands on only at the end of an iteration.
  submit_timer_.start(core::Duration(0));
  patience_timer_.start_if_idle(kDeclarePatience);
}

core::NamespaceIndex Declarer::namespace_of(const Declared& table) const {
  return broker_.namespaces().find(table.namespace_name)->index;
}

void Declarer::submit_all() {
  tables_under_way_ = tables_.size();
  for (std::size_t table = 0; table < tables_.size(); ++table) submit_next_step(table);
}

void Declarer::submit_next_step(std::size_t table) {
  broker_.submit(namespace_of(tables_[table]), tables_[table].steps.front(),
                 [this, table, round = round_](const engine::Answer& answer) {
                   if (round == round_) on_answer(table, answer.refusal);
                 });
}

void Declarer::on_answer(std::size_t table, const core::Refusal& refusal) {
  auto& [place, steps, namespace_name] = tables_[table];
  if (!refusal) {
    steps.erase(steps.begin());
  } else if (refusal->code != core::ErrorCode::kStorage) {
    log_.error(fmt::format("{}: not declared: {}", place, refusal->text));
    steps.clear();
  } else if (!std::exchange(has_warned_, true)) {
    log_.warn(
        fmt::format("{}: not declared yet, and tried again until it is: {}", place, refusal->text));
  }
  if (!refusal && !steps.empty()) {
    submit_next_step(table);
  } else if (--tables_under_way_ == 0) {
    end_round();
  }
}

void Declarer::end_round() {
  std::erase_if(tables_, [](const Declared& table) { return table.steps.empty(); });
  if (!tables_.empty()) {
    submit_timer_.start(kDeclareRetryInterval);
  } else if (has_warned_) {
    log_.info("storage is there now, and the file's declarations have been made");
  }
  report_tried();
}

void Declarer::report_tried() {
  patience_timer_.stop();
  if (is_starting_) {
    engine::AwaitedDeclarations::Names patterns;
    engine::AwaitedDeclarations::Names queues;
    for (const Declared& table : tables_)
      table.list_additions(namespace_of(table), patterns, queues);
    is_starting_ = !patterns.empty();
    broker_.awaited().set(std::move(patterns), std::move(queues));
  }
  for (const auto& callback : std::exchange(on_tried_, {})) callback();
}

}  // namespace holler::app
