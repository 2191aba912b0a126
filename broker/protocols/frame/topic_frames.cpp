#include "broker/core/topic/topic.h"
#include "broker/protocols/frame/convert.h"
#include "broker/protocols/frame/session.h"

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

void add_count(v1::Result& result, std::string_view name, std::uint64_t value) {
  v1::Count& count = *result.add_counts();
  count.set_name(std::string(name));
  count.set_value(value);
}

}  // namespace

void Session::begin_items(v1::ClientFrame& frame) {
  Tally& tally =
      tallies_.emplace_back(frame.has_publish() ? frame.publish().id() : frame.settle().id());
  tally.unanswered = 1;  // Until its last item has been run.
  if (Place next; !continue_items(frame, next)) suspend(frame, next);
}

bool Session::continue_items(const v1::ClientFrame& frame, Place& next) {
  const bool is_done = frame.has_publish() ? continue_publish(frame.publish(), next)
                                           : continue_settle(frame.settle(), next);
  if (!is_done) return false;
  --tallies_.back().unanswered;
  write_finished_tallies();
  return true;
}

bool Session::continue_publish(const v1::Publish& frame, Place& next) {
  for (; next.batch < frame.batches_size(); next = {next.batch + 1}) {
    if (!publish_batch(frame.batches(next.batch), next, tallies_.back())) return false;
  }
  return true;
}

bool Session::publish_batch(const v1::Batch& batch, Place& next, Tally& tally) {
  std::string headers;
  Refusal refusal = pack(batch.headers(), headers);
  if (!refusal && !batch.reply().empty()) refusal = core::check_topic(batch.reply());
  std::optional<engine::PublishOptions> options;
  if (batch.has_options()) {
    const v1::QueueOptions& stated = batch.options();
    options = {duration_of(stated.delay_ms()), stated.id(), stated.key(), stated.priority()};
    if (!stated.id().empty() && wire::message_count(batch) > 1) {
      refusal = {ErrorCode::kSyntax, "an id names one message, so its batch may have no more"};
    }
  }
  const std::string_view reply = batch.reply();
  const std::string_view payloads = batch.payloads();
  const auto messages = static_cast<int>(wire::message_count(batch));
  session::PublishBatch publisher(context_.topics());
  Place at = next;
  for (; at.message < messages && context_.flow().may_continue(); ++at.message) {
    const std::string_view payload =
        batch.sizes().empty() ? payloads : payloads.substr(at.offset, batch.sizes(at.message));
    at.offset += payload.size();
    if (refusal) {
      count({refusal}, tally);
    } else if (!options && publisher.try_append_same({payload, headers, reply})) {
      tally.next();
    } else {
      count(
          publisher.append(batch.topic(), {payload, headers, reply}, options ? &*options : nullptr),
          tally);
    }
  }
  next = at;
  return at.message == messages;
}

void Session::count(const session::PublishResult& receipt, Tally& tally) {
  const std::uint32_t index = tally.next();
  if (receipt.refusal) tally.refuse(index, *receipt.refusal);
  if (receipt.command == 0) return;
  ++tally.unanswered;
  context_.storage().when_answered(receipt.command,
                                   [this, &tally, index](const engine::Answer& answer) {
                                     if (answer.refusal) tally.refuse(index, *answer.refusal);
                                     --tally.unanswered;
                                     write_finished_tallies();
                                   });
}

void Session::write_finished_tallies() {
  const bool had_several = tallies_.size() > 1;
  for (; !tallies_.empty() && tallies_.front().unanswered == 0; tallies_.pop_front()) {
    if (const v1::ServerFrame* result = tallies_.front().result()) write(*result);
  }
  if (had_several)
    context_.storage().set_deferred_answers(tallies_.empty() ? 0 : tallies_.size() - 1);
}

void Session::run(const v1::Request& frame) {
  std::string headers;
  Refusal refusal = pack(frame.headers(), headers);
  const core::Duration timeout =
      frame.timeout_ms() == 0 ? core::kDefaultRequestTimeout : core::Duration(frame.timeout_ms());
  if (!refusal)
    refusal =
        context_.topics().request(frame.id(), frame.topic(), {frame.payload(), headers}, timeout);
  if (refusal) answer(frame.id(), refusal);
}

// False, with the frame answered, if the number is taken.
bool Session::claim_number(std::uint64_t id, core::Tag tag) {
  const bool taken = tag == core::kUntagged || patterns_.contains(tag) || queues_.contains(tag) ||
                     undecided_.contains(tag);
  if (taken)
    answer(id, Error{ErrorCode::kSyntax, "give the subscription an unused number above 0"});
  return !taken;
}

void Session::run(const v1::Subscribe& frame) {
  const core::Tag tag = frame.subscription();
  if (!claim_number(frame.id(), tag)) return;
  if (frame.replay_case() != v1::Subscribe::REPLAY_NOT_SET) {
    replay(frame);
    return;
  }
  const Refusal refusal = context_.topics().subscribe(frame.pattern(), tag);
  if (!refusal && context_.transport().is_open())
    patterns_.emplace(tag, context_.topics().interned_pattern(frame.pattern()));
  answer(frame.id(), refusal);
}

void Session::run(const v1::Unsubscribe& frame) {
  if (queues_.contains(frame.subscription())) {
    cancel(frame);
    return;
  }
  const auto subscription = patterns_.extract(frame.subscription());
  if (subscription.empty()) {
    answer(frame.id(), Error{ErrorCode::kNotSubscribed, "no subscription has that number"});
    return;
  }
  answer(frame.id(),
         context_.topics().unsubscribe(std::string(subscription.mapped()), subscription.key()));
  write_end(subscription.key());
}

void Session::on_revoked(std::string_view /*pattern*/, core::Tag tag) {
  patterns_.erase(tag);
  write_end(tag, /*denied=*/true);
}

void Session::write_end(core::Tag tag, bool denied) {
  v1::ServerFrame end;
  end.mutable_delivery()->set_subscription(tag);
  end.mutable_delivery()->set_ended(true);
  if (denied) {
    set_error(*end.mutable_delivery()->mutable_error(),
              {ErrorCode::kDenied, "this user no longer has the right to it"});
  }
  write_within_window(end);
}

void Session::run(const v1::ListTopics& frame) {
  if (auto refusal = frame.filter().empty() ? Refusal() : core::check_pattern(frame.filter())) {
    answer(frame.id(), refusal);
    return;
  }
  const session::TopicListing listing = context_.admin().list_topics(frame.filter());
  v1::ServerFrame response;
  v1::Result& result = *response.mutable_result();
  result.set_id(frame.id());
  if (listing.refusal) set_error(*result.mutable_error(), *listing.refusal);
  std::size_t size = 0;
  for (const auto& [pattern, subscriptions] : listing.rows) {
    size += pattern.size() + 32;
    if (size < max_frame()) add_count(result, pattern, subscriptions);
  }
  result.set_omitted(listing.omitted + listing.rows.size() -
                     static_cast<std::size_t>(result.counts_size()));
  write(response);
}

void Session::run(const v1::GetStats& frame) {
  v1::ServerFrame response;
  response.mutable_result()->set_id(frame.id());
  const auto [refusal, figures, commit_times] = context_.admin().statistics();
  if (refusal) set_error(*response.mutable_result()->mutable_error(), *refusal);
  for (const auto& [name, value] : figures) add_count(*response.mutable_result(), name, value);
  write(response);
}

std::size_t Session::on_reply(std::uint64_t request, const core::Message& reply) {
  v1::ServerFrame response;
  response.mutable_result()->set_id(request);
  v1::Reply& out = *response.mutable_result()->mutable_reply();
  out.set_payload(std::string(reply.payload));
  out.set_reply(std::string(reply.reply));
  unpack(reply.headers, *out.mutable_headers());
  return write(response);
}

}  // namespace holler::frame
