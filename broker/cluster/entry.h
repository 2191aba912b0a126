#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/cluster/settings.h"
#include "broker/core/message/delivery.h"
#include "broker/core/namespaces.h"

// Encodes and decodes the entries of the Valkey stream. stream.proto defines their format.
namespace holler::cluster {

namespace stream {
class Description;
}

// An entry is full at this size. Its last batch may take it beyond.
constexpr std::size_t kFullEntrySize = 128 * core::kKiB;
constexpr std::size_t kMaxDescriptionSize = core::kMiB;

// Who sent an entry, and its place in that sender's sequence.
struct EntryHeader {
  std::uint64_t sender = 0;
  std::uint64_t number = 0;
  bool follows_loss = false;
  std::uint64_t unconfirmed_before = 0;
};

// An encoded entry without its header, which the stream's writer adds when it sends it.
struct OutgoingEntry {
  std::string encoded_description;
  std::string payloads;
  bool is_read_back = false;  // Its sender reads it too, to learn its position.

  std::string description(const EntryHeader& header, std::string_view reply_key = {}) const;
  std::size_t memory_bytes() const {
    return encoded_description.capacity() + payloads.capacity() + 2 * sizeof(*this);
  }
};

// Encodes a shard's batches into entries, on that shard's thread.
class EntryWriter {
 public:
  explicit EntryWriter(std::uint32_t shard = 0);
  ~EntryWriter();

  void add(const core::Batch& batch, std::string_view namespace_name = core::kRootNamespaceName);
  // An estimate of the bytes that take() would return.
  std::size_t size() const { return finished_bytes_ + open_size_; }
  std::vector<OutgoingEntry> take();

 private:
  void finish_entry();

  const std::uint32_t shard_;

  std::unique_ptr<stream::Description> description_;
  std::string payloads_;
  std::size_t open_size_ = 0;
  std::vector<OutgoingEntry> finished_;
  std::size_t finished_bytes_ = 0;
};

// An entry that has been read. Any thread may look at it.
class Entry {
 public:
  // Nothing if the description cannot be parsed.
  static std::unique_ptr<Entry> parse(std::string_view description, std::string payloads);
  ~Entry();

  const stream::Description& description() const { return *description_; }
  EntryHeader header() const;
  std::string_view reply_key() const;
  std::uint32_t shard() const;
  // Whether all of it is what a client of this broker could have published. The functions
  // below may be called only on a valid entry.
  bool is_valid(std::size_t max_payload, PropertiesCheck are_properties) const;

  std::size_t batch_count() const { return batch_offsets_.size(); }
  std::string_view topic(std::size_t batch) const;
  std::string_view namespace_name(std::size_t batch) const;
  std::size_t message_count(std::size_t batch) const;
  // Replaces `messages`, and returns the size of their payloads.
  std::size_t read(std::size_t batch, std::vector<core::Message>& messages) const;
  std::string_view payloads() const { return payloads_; }

  std::size_t memory_bytes() const { return memory_bytes_; }
  std::uint64_t batch_id() const { return batch_id_; }

 private:
  Entry();

  std::unique_ptr<stream::Description> description_;
  std::string payloads_;
  std::vector<std::size_t> batch_offsets_;  // Of each batch, in the payloads.
  std::size_t described_bytes_ = 0;
  std::size_t memory_bytes_ = 0;
  const std::uint64_t batch_id_ = core::new_batch_id();
};

}  // namespace holler::cluster
