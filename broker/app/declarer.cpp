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
  to_submit_ = std::move(all);
  on_tried_.push_back(std::move(on_tried));
  if (to_submit_.empty()) {
    report_tried();
    return;
  }
  // From the loop, which passes commands on only at the end of an iteration.
  submit_timer_.start(core::Duration(0));
  patience_timer_.start_if_idle(kDeclarePatience);
}

void Declarer::submit_all() {
  unanswered_ = to_submit_.size();
  for (const Declared& declared : std::exchange(to_submit_, {})) {
    broker_.submit(declared.command, [this, declared, round = round_](const engine::Answer& done) {
      if (round == round_) on_answer(declared, done.refusal);
    });
  }
}

void Declarer::on_answer(const Declared& declared, const core::Refusal& refusal) {
  // A queue's settings cannot be changed before it is there.
  const bool follows_retry = !to_submit_.empty() && to_submit_.back().place == declared.place;
  if (refusal && (refusal->code == core::ErrorCode::kStorage || follows_retry)) {
    to_submit_.push_back(declared);
    if (!std::exchange(has_warned_, true)) {
      log_.warn(fmt::format("{}: not declared yet, and tried again until it is: {}", declared.place,
                            refusal->text));
    }
  } else if (refusal) {
    log_.error(fmt::format("{}: not declared: {}", declared.place, refusal->text));
  }
  if (--unanswered_ > 0) return;
  if (!to_submit_.empty()) {
    submit_timer_.start(kDeclareRetryInterval);
  } else if (has_warned_) {
    log_.info("storage is there now, and the file's declarations have been made");
  }
  report_tried();
}

void Declarer::report_tried() {
  patience_timer_.stop();
  for (const auto& callback : std::exchange(on_tried_, {})) callback();
}

}  // namespace holler::app
