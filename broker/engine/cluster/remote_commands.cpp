#include "broker/engine/cluster/remote_commands.h"

#include <memory>
#include <utility>

#include "broker/engine/cluster/wire.h"

namespace holler::engine {

Obstacle RemoteCommands::forward(Task& task, Queue& queue) {
  const Submission& from = task.submission;
  PeerWork& work = work_of(task);
  work.claim.reset();
  work.was_forwarded = task.progress.needs_memory_lane =
      true;  // Even if the queue has gone by then.
  const bool is_open = parts_.links.is_open(queue.home);
  const auto* cancel = std::get_if<Cancel>(&from.command);
  if (cancel != nullptr &&
      (!is_open || parts_.workers.find_consumer(from.client, queue, cancel->tag) == nullptr)) {
    return {};
  }
  if (!is_open) {
    if (!parts_.links.is_cut_off()) return await_links(task, parts_.links);
    return {work.may_have_run && !is_one_of<Peek, ListJobs>(from.command) ? link_lost_meanwhile()
                                                                          : peers_unreachable()};
  }
  // This broker is about to learn where the queue has gone.
  if (std::exchange(work.was_sent_back, false)) return {.retry = Obstacle::Retry::kAfterDelay};

  // A declaration that does not fit is refused only if the home still has that queue.
  const auto* declaration = std::get_if<DeclareQueue>(&from.command);
  const Refusal refusal =
      declaration != nullptr ? parts_.declarations.redeclare(queue, *declaration, from) : Refusal();

  const CallPtr call = parts_.links.make_call(queue.home);
  peer::Item& item = parts_.links.send(call, from.client);
  write_namespace(*queue.parent, item);
  item.set_queue(queue.name);
  parts_.consumers.note_request(from.client, queue.home);
  if (cancel != nullptr) {
    item.set_cancel(cancel->tag);
  } else if (refusal) {
    item.mutable_request()->mutable_declare()->set_passive(true);
  } else {
    write_request(from, *item.mutable_request());
  }
  call->on_end = [this, from, refusal,
                  weak_work = std::weak_ptr(task.peer_work)](const Call& ended) {
    const std::shared_ptr<PeerWork> its_work = weak_work.lock();
    std::optional<Answer> answer = read_reply(from, ended);
    if (!its_work) return;
    its_work->may_have_run |= ended.has_failed();
    its_work->is_answered = answer.has_value();
    its_work->was_sent_back = !answer && !ended.has_failed();
    if (!answer || from.command_id == 0) return;
    parts_.memory.events.push_back(
        {from.client, refusal ? Answer{from.command_id, refusal} : std::move(*answer)});
  };
  return wait_for(task, {call});
}

Obstacle RemoteCommands::forward(Task& task, const Receipt& receipt) {
  std::vector<CallPtr>& calls = work_of(task).calls;
  if (!calls.empty()) return {link_lost_meanwhile()};
  if (!parts_.links.is_open(receipt.broker)) {
    if (parts_.links.is_cut_off()) return {peers_unreachable()};
    return parts_.links.has_all_links() ? Obstacle{claim_has_ended()}
                                        : await_links(task, parts_.links);
  }
  const Submission& from = task.submission;
  const CallPtr call = calls.emplace_back(parts_.links.make_call(receipt.broker));
  parts_.consumers.note_request(from.client, receipt.broker);
  peer::Item& item = parts_.links.send(call, from.client);
  write_namespace(parts_.catalog.in(from.ns).ns, item);
  write_request(from, *item.mutable_request());
  call->on_end = [this, client = from.client, id = from.command_id,
                  weak_work = std::weak_ptr(task.peer_work)](const Call& ended) {
    const std::shared_ptr<PeerWork> work = weak_work.lock();
    if (!work || ended.has_failed()) return;
    work->is_answered = true;
    const peer::Reply& reply = ended.reply;
    parts_.memory.events.push_back(
        {client, Answer{id, reply.has_refusal() ? read_error(reply.refusal()) : Refusal()}});
  };
  return wait_for(task, {call});
}

void RemoteCommands::write_request(const Submission& from, peer::Request& out) {
  if (from.user && !from.user->rights.unlimited) write_user(*from.user, *out.mutable_user());
  if (const auto* consume = std::get_if<Consume>(&from.command)) {
    parts_.consumers.describe(from.client, *consume, *out.mutable_consume());
    return;
  }
  if (const auto* get = std::get_if<Get>(&from.command))
    parts_.consumers.begin_get(from.client, *get);
  write_command(from.command, out);
}

std::optional<Answer> RemoteCommands::read_reply(const Submission& from, const Call& call) {
  const peer::Reply& reply = call.reply;
  Answer answer{
      .command_id = from.command_id, .count = reply.count(), .consumers = reply.consumers()};
  if (reply.has_refusal()) answer.refusal = read_error(reply.refusal());
  if (const auto* get = std::get_if<Get>(&from.command)) {
    if (parts_.consumers.end_get(from.client, get->tag)) return Answer{from.command_id, {}, 1};
    if (answer.count > 0) return std::nullopt;  // The queue has moved, and the job with it.
  }
  if (call.has_failed() || (answer.refusal && answer.refusal->code == ErrorCode::kNoQueue)) {
    return std::nullopt;
  }
  if (answer.refusal) return answer;

  if (const auto* consume = std::get_if<Consume>(&from.command)) {
    Queue* queue = parts_.catalog.find_at(call.peer, from.ns, consume->name);
    if (queue == nullptr) return std::nullopt;
    parts_.workers.find_or_add(from.client).user = from.user;
    answer.refusal = parts_.consumers.add(from.client, *queue, *consume);
  } else if (const auto* cancel = std::get_if<Cancel>(&from.command)) {
    Queue* queue = parts_.catalog.find_at(call.peer, from.ns, cancel->name);
    if (queue == nullptr) return std::nullopt;
    answer.refusal = parts_.workers.cancel(from.client, *queue, cancel->tag);
  } else if (std::holds_alternative<Peek>(from.command)) {
    auto results = std::make_shared<Results>();
    for (const peer::Message& job : reply.jobs()) {
      results->jobs.push_back(
          {.attempts = job.attempts(), .message = read_message(job, parts_.links.settings())});
      parts_.memory.output.take(results->jobs.back().message.size());
    }
    answer.results = std::move(results);
  } else if (const auto* listing = std::get_if<ListJobs>(&from.command)) {
    if (listing->only_job && reply.page().jobs_size() != 1) return std::nullopt;
    parts_.memory.output.take(reply.page().ByteSizeLong());
    answer.results = std::make_shared<Results>(
        Results{.page = read_page(reply.page(), parts_.links.settings())});
  }
  return answer;
}

}  // namespace holler::engine
