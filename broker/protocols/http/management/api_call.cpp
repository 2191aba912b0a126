#include "broker/protocols/http/management/api_call.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace holler::http::management {
namespace {

constexpr std::size_t kStepsAtOnce = 128;
constexpr std::size_t kRowWork = 16 * core::kKiB;

int rabbitmq_status(const core::Error& error) {
  const int status = error_response(error).status;
  if (status == 403) return 401;
  return status == 409 || status == 429 ? 400 : status;
}

std::string_view error_name(int status, const core::Error& error) {
  switch (status) {
    case 400:
      return "bad_request";
    case 401:
    case 403:
      return "not_authorised";
    case 404:
      return "Object Not Found";
    case 405:
      return "Method Not Allowed";
    default:
      return core::name(error.code);
  }
}

}  // namespace

Response rabbitmq_error(int status, const core::Error& error) {
  return {status, to_text({{"error", error_name(status, error)}, {"reason", error.text}}) + '\n'};
}

void reject_as_missing() { reject("Not Found", core::ErrorCode::kNotFound); }

const core::Namespace* ApiCall::find_vhost(std::string_view name) const {
  const std::vector<const core::Namespace*> own = context_.login().namespaces();
  const auto found = std::ranges::find(own, name, &core::Namespace::name);
  return found == own.end() ? nullptr : *found;
}

std::vector<const core::Namespace*> ApiCall::vhosts() const {
  return vhost != nullptr ? std::vector{vhost} : context_.login().namespaces();
}

void ApiCall::guard(const std::function<void()>& action) const {
  try {
    action();
  } catch (const Rejection& rejection) {
    refuse(rejection.error());
  }
}

void ApiCall::in_turn(Turn::Kind kind, std::function<void()> action) {
  waiting_action_ = [self = shared_from_this(), action = std::move(action)] {
    self->guard(action);
  };
  turn_ = std::make_unique<Turn>(kind, context_.transport().loop(),
                                 [this] { std::exchange(waiting_action_, {})(); });
}

void ApiCall::end_turn() {
  turn_.reset();
  waiting_action_ = {};
}

struct ApiCall::Run {
  std::vector<Step> steps;
  std::function<void(const Answers&)> done;
  Answers answers;
  std::size_t submitted = 0;
  std::size_t answered = 0;
};

void ApiCall::try_all(std::vector<Step> steps, std::function<void(const Answers&)> done) {
  Answers answers(steps.size());
  submit_more(std::make_shared<Run>(Run{std::move(steps), std::move(done), std::move(answers)}));
}

// Steps go in groups, so that they share commits but cannot fill the engine's queue.
void ApiCall::submit_more(const std::shared_ptr<Run>& run) {
  if (run->answered == run->steps.size()) {
    guard([&] { run->done(run->answers); });
    return;
  }
  const std::size_t end = std::min(run->submitted + kStepsAtOnce, run->steps.size());
  for (std::size_t index = std::exchange(run->submitted, end); index < end; ++index) {
    Step& step = run->steps[index];
    context_.storage().submit_in(
        *step.where, std::move(step.command),
        [self = shared_from_this(), run, index](const engine::Answer& answer) {
          run->answers[index] = answer;
          if (++run->answered == run->submitted) self->submit_more(run);
        });
  }
}

void ApiCall::run_all(std::vector<Step> steps, std::function<void(const Answers&)> done) {
  try_all(std::move(steps), [done = std::move(done)](const Answers& answers) {
    for (const engine::Answer& answer : answers) reject_if(answer.refusal);
    done(answers);
  });
}

void ApiCall::run(engine::Command command) {
  run_all({{vhost, std::move(command)}}, [this](const Answers&) { respond_empty(204); });
}

void ApiCall::respond(const Tree& tree, int status) const {
  responder_.respond({status, to_text(tree) + '\n'});
}

void ApiCall::respond_with_list(const Rows& rows) const {
  context_.flow().spend(rows.count * kRowWork);
  responder_.respond({.body = write_listing(rows, parameters)});
}

void ApiCall::respond_with_row(Tree row) const {
  respond(select_columns(std::move(row), parameters));
}

void ApiCall::refuse(const core::Error& error) const {
  responder_.respond_when_unpaused(rabbitmq_error(rabbitmq_status(error), error));
}

}  // namespace holler::http::management
