#include "broker/protocols/http/management/api.h"

#include <string>
#include <utility>

#include "broker/protocols/http/management/getter.h"
#include "broker/protocols/http/management/routes.h"

namespace holler::http::management {

Api::Api(session::SessionContext& context, Responder& responder, session::JobSink& other_jobs)
    : context_(context), responder_(responder), other_jobs_(other_jobs) {}

Api::~Api() { on_closed(); }

void Api::start(const Request& request, core::Duration timeout) {
  const auto call = std::make_shared<ApiCall>(context_, responder_);
  call_ = call;
  call->body = request.body;
  call->content_type = request.field("content-type").value_or("");
  call->guard([&] {
    std::string allowed;
    const ApiRoute* route = find_route(request, *call, allowed);
    if (route == nullptr) {
      Response response =
          rabbitmq_error(405, {core::ErrorCode::kSyntax, "this path takes " + allowed});
      response.fields = field_line("Allow", allowed);
      responder_.respond(std::move(response));
    } else if (route->handler != nullptr) {
      route->handler(*call);
    } else {
      getter_ = std::make_unique<Getter>(*call, timeout);
      getter_->start();
    }
  });
}

void Api::on_closed() {
  if (getter_) getter_->stop();
  if (const auto call = call_.lock()) call->end_turn();
}

bool Api::takes_after_end_of_input(const engine::JobDelivery& job) const {
  return getter_ && job.tag == Getter::kTag;
}

std::size_t Api::on_job(const engine::JobDelivery& job) {
  return getter_ && job.tag == Getter::kTag ? getter_->on_job(job) : other_jobs_.on_job(job);
}

void reword_error(Response& response) {
  if (response.error) response.body = rabbitmq_error(response.status, *response.error).body;
}

}  // namespace holler::http::management
