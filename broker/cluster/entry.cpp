#include "broker/cluster/entry.h"

#include <stream.pb.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/core/limits.h"
#include "broker/core/topic/topic.h"

namespace holler::cluster {
namespace {

constexpr int kMaxBatchMessages = 1024;
// What these take in memory once they are parsed.
constexpr std::size_t kBatchOverhead = 256;
constexpr std::size_t kSizeOverhead = 4;

// The first header of AMQP's direct reply is its properties, or else their size, and each payload
// then begins with them.
bool is_valid_direct_reply(const stream::Batch& batch, std::string_view payloads,
                           PropertiesCheck are_properties) {
  std::string_view headers = batch.headers();
  if (headers.empty() || !core::is_internal(batch.topic())) return false;
  const auto [name, value] = core::take_header(headers);
  if (name == "amqp-properties") return are_properties(value);
  std::size_t prefix = 0;
  std::from_chars(value.data(), value.data() + value.size(), prefix);
  for (const std::uint32_t size : batch.sizes()) {
    if (prefix > size || !are_properties(payloads.substr(0, prefix))) return false;
    payloads.remove_prefix(size);
  }
  return name == "amqp-properties-size";
}

// `payloads` begins with those of this batch.
bool is_valid_batch(const stream::Batch& batch, std::string_view payloads,
                    PropertiesCheck are_properties) {
  if (batch.sizes().empty() || batch.sizes_size() > kMaxBatchMessages ||
      core::check_stored_topic(batch.topic()) || !core::are_headers(batch.headers()) ||
      (!batch.speaker().empty() && !core::is_fit_name(batch.speaker()))) {
    return false;
  }
  if (batch.reply() == core::kReplyPrefix)
    return is_valid_direct_reply(batch, payloads, are_properties);
  return batch.reply().empty() || !core::check_stored_topic(batch.reply());
}

}  // namespace

// Protobuf parses two concatenated messages as one, so the batches need not be encoded again.
std::string OutgoingEntry::description(const EntryHeader& header,
                                       std::string_view reply_key) const {
  stream::Description head;
  head.set_sender(header.sender);
  head.set_number(header.number);
  head.set_follows_loss(header.follows_loss);
  head.set_unconfirmed_before(header.unconfirmed_before);
  head.mutable_reply_key()->assign(reply_key);
  return head.SerializeAsString().append(encoded_description);
}

EntryWriter::EntryWriter(std::uint32_t shard)
    : shard_(shard), description_(std::make_unique<stream::Description>()) {}

EntryWriter::~EntryWriter() = default;

void EntryWriter::add(const core::Batch& batch, std::string_view namespace_name) {
  if (namespace_name == core::kRootNamespaceName) namespace_name = {};
  for (auto rest = batch.messages; !rest.empty();) {
    const core::Message& first = rest.front();
    stream::Batch& out = *description_->add_batches();
    out.mutable_topic()->assign(batch.topic);
    if (!namespace_name.empty()) out.mutable_namespace_name()->assign(namespace_name);
    if (!first.headers.empty()) out.mutable_headers()->assign(first.headers);
    if (!first.reply.empty()) out.mutable_reply()->assign(first.reply);
    if (!first.speaker.empty()) out.mutable_speaker()->assign(first.speaker);
    if (payloads_.empty()) payloads_.reserve(batch.payload_bytes);
    const std::size_t before = payloads_.size();
    auto& sizes = *out.mutable_sizes();
    for (const core::Message& message :
         rest.first(std::min<std::size_t>(rest.size(), kMaxBatchMessages))) {
      if (message.headers != first.headers || message.reply != first.reply) {
        break;
      }
      sizes.Add(static_cast<std::uint32_t>(message.payload.size()));
      payloads_.append(message.payload);
    }
    const auto count = static_cast<std::size_t>(sizes.size());
    open_size_ += kBatchOverhead + namespace_name.size() + batch.topic.size() +
                  first.headers.size() + first.reply.size() + first.speaker.size() +
                  count * kSizeOverhead + payloads_.size() - before;
    rest = rest.subspan(count);
    if (open_size_ >= kFullEntrySize) finish_entry();
  }
}

void EntryWriter::finish_entry() {
  description_->set_shard(shard_);
  finished_.push_back({description_->SerializeAsString(), std::exchange(payloads_, {})});
  finished_bytes_ += finished_.back().memory_bytes();
  description_->Clear();
  open_size_ = 0;
}

std::vector<OutgoingEntry> EntryWriter::take() {
  if (open_size_ > 0) finish_entry();
  finished_bytes_ = 0;
  return std::exchange(finished_, {});
}

Entry::Entry() : description_(std::make_unique<stream::Description>()) {}

Entry::~Entry() = default;

std::unique_ptr<Entry> Entry::parse(std::string_view description, std::string payloads) {
  std::unique_ptr<Entry> entry(new Entry);
  if (description.size() > kMaxDescriptionSize ||
      !entry->description_->ParseFromArray(description.data(),
                                           static_cast<int>(description.size()))) {
    return nullptr;
  }
  entry->memory_bytes_ = kBatchOverhead + description.size() + payloads.size();
  entry->payloads_ = std::move(payloads);
  for (const stream::Batch& batch : entry->description_->batches()) {
    entry->batch_offsets_.push_back(entry->described_bytes_);
    for (const std::uint32_t size : batch.sizes()) entry->described_bytes_ += size;
    entry->memory_bytes_ +=
        kBatchOverhead + kSizeOverhead * static_cast<std::size_t>(batch.sizes_size());
  }
  return entry;
}

EntryHeader Entry::header() const {
  return {description_->sender(), description_->number(), description_->follows_loss(),
          description_->unconfirmed_before()};
}

std::uint32_t Entry::shard() const { return description_->shard(); }

std::string_view Entry::reply_key() const { return description_->reply_key(); }

bool Entry::is_valid(std::size_t max_payload, PropertiesCheck are_properties) const {
  if (description_->has_piece()) return batch_count() == 0;
  const auto fits = [=](std::uint32_t size) { return size <= max_payload; };
  auto start = batch_offsets_.begin();
  return described_bytes_ == payloads_.size() &&
         std::ranges::all_of(description_->batches(), [&](const stream::Batch& batch) {
           return is_valid_batch(batch, std::string_view(payloads_).substr(*start++),
                                 are_properties) &&
                  (payloads_.size() <= max_payload || batch.topic() == core::kRosterTopic ||
                   std::ranges::all_of(batch.sizes(), fits));
         });
}

std::string_view Entry::topic(std::size_t batch) const {
  return description_->batches(static_cast<int>(batch)).topic();
}

std::string_view Entry::namespace_name(std::size_t batch) const {
  const std::string_view name = description_->batches(static_cast<int>(batch)).namespace_name();
  return name.empty() ? core::kRootNamespaceName : name;
}

std::size_t Entry::message_count(std::size_t batch) const {
  return static_cast<std::size_t>(description_->batches(static_cast<int>(batch)).sizes_size());
}

std::size_t Entry::read(std::size_t batch, std::vector<core::Message>& messages) const {
  const stream::Batch& described = description_->batches(static_cast<int>(batch));
  messages.assign(
      static_cast<std::size_t>(described.sizes_size()),
      {.headers = described.headers(), .reply = described.reply(), .speaker = described.speaker()});
  std::size_t at = batch_offsets_[batch];
  auto message = messages.begin();
  for (const std::uint32_t size : described.sizes()) {
    (message++)->payload = {payloads_.data() + at, size};
    at += size;
  }
  return at - batch_offsets_[batch];
}

}  // namespace holler::cluster
