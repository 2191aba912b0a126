#include "client/src/receive/batch.h"

#include "holler/v1/frames.pb.h"

namespace holler::detail {
namespace {

Headers copy_headers(const google::protobuf::RepeatedPtrField<v1::Header>& from) {
  Headers headers;
  headers.reserve(static_cast<std::size_t>(from.size()));
  for (const v1::Header& header : from) headers.push_back({header.name(), header.value()});
  return headers;
}

}  // namespace

BatchCursor::BatchCursor(v1::Batch& batch)
    : BatchCursor(Batch{.topic = batch.topic(),
                        .reply_topic = batch.reply(),
                        .headers = copy_headers(batch.headers()),
                        .payloads = std::move(*batch.mutable_payloads()),
                        .sizes = {batch.sizes().begin(), batch.sizes().end()},
                        .seqs = {batch.seqs().begin(), batch.seqs().end()},
                        .speaker = batch.speaker(),
                        .stored_at_ms = batch.stored_at_ms()}) {}

BatchCursor::BatchCursor(v1::Reply& reply)
    : BatchCursor(Batch{.reply_topic = reply.reply(),
                        .headers = copy_headers(reply.headers()),
                        .payloads = std::move(*reply.mutable_payload())}) {}

BatchCursor::BatchCursor(v1::Job& job, std::uint64_t connection, std::shared_ptr<Lease> lease)
    : BatchCursor(
          Batch{.topic = job.topic(),
                .reply_topic = job.reply(),
                .headers = copy_headers(job.headers()),
                .payloads = std::move(*job.mutable_payload()),
                .job = {job.id(), connection, job.attempt(), job.lasting_id(), std::move(lease)},
                .speaker = job.speaker()}) {}

BatchCursor::BatchCursor(Batch batch) {
  message_.batch_ = std::make_shared<const Batch>(std::move(batch));
  const Batch& kept = *message_.batch_;
  message_.payload_ = kept.payloads;
  if (!kept.sizes.empty()) message_.payload_ = message_.payload_.substr(0, kept.sizes.front());
  if (!kept.seqs.empty()) message_.seq_ = kept.seqs.front();
}

std::size_t BatchCursor::cost() const {
  const Batch& batch = *message_.batch_;
  std::size_t cost = 2 * sizeof(Batch) + batch.topic.size() + batch.reply_topic.size() +
                     batch.payloads.size() + batch.sizes.size() * sizeof(std::uint32_t) +
                     batch.seqs.size() * sizeof(std::uint64_t);
  for (const auto& [name, value] : batch.headers) {
    cost += sizeof(Header) + name.size() + value.size();
  }
  return cost;
}

}  // namespace holler::detail
