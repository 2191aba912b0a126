#include "tests/store/fixture.h"

#include <cstdlib>
#include <fstream>
#include <system_error>

namespace holler::store {

namespace fs = std::filesystem;

// A store with a limit sets less aside, and so opens sooner.
constexpr std::size_t kRoom = 16 * core::kMiB;

ScratchDirectory::ScratchDirectory() {
  std::string name = fs::temp_directory_path() / "holler-store-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path) {
  std::string bytes(fs::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

Strings payloads(const std::vector<Job>& jobs) {
  Strings result;
  for (const Job& job : jobs) result.push_back(job.message.payload);
  return result;
}

OwnedMessage with_envelope(OwnedMessage content, core::Envelope envelope) {
  content.options = core::options_with(std::move(envelope));
  return content;
}

StoreError error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const StoreError& error) {
    return error;
  }
  throw std::logic_error("no StoreError was thrown");
}

void StoreFixture::add(const std::string& payload, NewJob job) {
  const OwnedMessage content{.topic = "topic", .payload = payload};
  job.queue = queue;
  job.message = &content;
  jobs().append({&job, 1}, now);
}

void StoreFixture::add_many(std::size_t count, std::size_t size, NewJob job) {
  const std::vector contents(count, OwnedMessage{"topic", std::string(size, 'x')});
  std::vector<NewJob> group;
  job.queue = queue;
  for (const OwnedMessage& content : contents) {
    job.message = &content;
    group.push_back(job);
  }
  jobs().append(group, now);
}

void StoreFixture::add_shared(const std::string& payload, const std::vector<QueueId>& queues) {
  const OwnedMessage content{"topic", payload};
  std::vector<NewJob> group;
  group.reserve(queues.size());
  for (const QueueId each : queues) group.push_back({each, &content});
  jobs().append(group, now);
}

std::vector<QueueId> StoreFixture::create_queues(int count) {
  std::vector<QueueId> queues;
  while (std::ssize(queues) < count) {
    queues.push_back(jobs().create_queue({.name = "q" + std::to_string(queues.size())}));
  }
  return queues;
}

std::vector<Job> StoreFixture::claim(std::size_t count) {
  return jobs().claim(queue, {count, kAll.bytes}, now).jobs;
}

void StoreFixture::settle(const std::vector<Job>& held, Settlement how) {
  std::vector<Settlement> settlements;
  how.queue = queue;
  for (const Job& job : held) {
    how.job = job.id;
    settlements.push_back(how);
  }
  jobs().settle(settlements, now);
}

std::size_t StoreFixture::drain() {
  std::size_t drained = 0;
  for (std::vector<Job> held = claim(100); !held.empty(); held = claim(100)) {
    store->commit();
    settle(held);
    store->commit();
    drained += held.size();
  }
  return drained;
}

void StoreFixture::tidy() {
  for (bool more = true; more; store->commit()) more = store->tidy(now);
}

void StoreContract::SetUp() {
  store = GetParam().open(scratch.path(), kRoom);
  create_queue();
  store->commit();
}

void StoreContract::restart() {
  if (GetParam().durable) {
    store.reset();
    store = GetParam().open(scratch.path(), kRoom);
  } else {
    store->rollback();
  }
}

}  // namespace holler::store
