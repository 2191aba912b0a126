// A backup of one namespace is a whole store, with nothing of the others.

#include <deque>
#include <map>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/open.h"
#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

// Fills three namespaces alike. Each name and payload has the word that it is given.
class NamespaceBackup : public StoreFixture {
 protected:
  void fill() {
    const std::map<std::string, NamespaceId> ids{{"rooted", kDefaultNamespace},
                                                 {"ours", store->create_namespace("ours")},
                                                 {"theirs", store->create_namespace("theirs")}};
    std::deque<OwnedMessage> messages;
    std::vector<NewJob> appended;
    for (const auto& [word, id] : ids) {
      const QueueId work = jobs().create_queue({.name = word, .namespace_id = id});
      const QueueId copies = jobs().create_queue({.name = word + "-copies", .namespace_id = id});
      appended.push_back({work, &messages.emplace_back(OwnedMessage{word, word + " small"}), word});
      appended.push_back({work, &messages.emplace_back(OwnedMessage{word, word + large})});
      appended.push_back({copies, &messages.back()});
      jobs().bind(work, word);
      jobs().define(std::vector<Definition>{{word, word, id}});
      jobs().remember(word, Time::max(), id);
      store->retained().put(id, {word, word});
      store->sessions().put(id, {word, word});
      store->history().keep({.pattern = word, .namespace_id = id}, now);
      store->history().append(std::vector<const OwnedMessage*>{&messages.back()}, now, id);
    }
    jobs().append(appended, now);  // At once, so that the namespaces share a row.
    // What is deleted stays in free pages.
    queue = jobs().create_queue({.name = "gone", .namespace_id = ids.at("theirs")});
    add(std::string(100'000, ' ') + "theirs");
    drain();
  }

  std::string back_up(const std::string& name) {
    std::string copy;
    for (const auto backup = store->start_backup(name); const auto piece = backup->next();)
      copy += *piece;
    return copy;
  }

  void restore(const std::string& copy) {
    const std::filesystem::path directory = scratch.path() / "restored";
    std::filesystem::create_directory(directory);
    write_file(directory / sqlite::kStoreFile, copy);
    EXPECT_TRUE(
        sqlite::Database((directory / sqlite::kStoreFile).string()).passes_integrity_check());
    store = sqlite::open_on_disk({.directory = directory});
  }

  void check_copy_of_ours() {
    const std::string copy = back_up("ours");
    for (const char* word : {"theirs", "rooted"})
      EXPECT_EQ(copy.find(word), std::string::npos) << word;
    restore(copy);
    ASSERT_THAT(store->namespaces(), ElementsAre(FieldsAre(0, "/"), FieldsAre(testing::_, "ours")));
    const NamespaceId id = store->namespaces().back().id;
    const std::vector<QueueRecord> queues = jobs().queues();
    ASSERT_EQ(queues.size(), 2);
    EXPECT_THAT(queues[0].patterns, ElementsAre("ours"));
    queue = queues[0].id;
    EXPECT_TRUE(jobs().first_with_key(queue, "ours"));
    EXPECT_THAT(peek(), ElementsAre("ours small", "ours" + large));
    EXPECT_EQ(drain(), 2);
    queue = queues[1].id;
    EXPECT_THAT(peek(), ElementsAre("ours" + large));
    EXPECT_THAT(jobs().definitions(), ElementsAre(Definition{"ours", "ours", id}));
    EXPECT_TRUE(jobs().remembers("ours", now, id));
    EXPECT_TRUE(store->retained().get(id, "ours", now));
    EXPECT_TRUE(store->sessions().get(id, "ours", now));
    EXPECT_EQ(store->history().read_last("#", 9, now, id)->next(kAll, now).messages.size(), 1);
    EXPECT_EQ(store->damaged_count(), 0);
  }

  const std::string large = std::string(2 * kSharedPayloadBytes, 'x');
};

TEST_F(NamespaceBackup, OfAStoreOnDisk) {
  store = sqlite::open_on_disk({.directory = scratch.path() / "data"});
  fill();
  check_copy_of_ours();
}

TEST_F(NamespaceBackup, OfAStoreInMemory) {
  store = sqlite::open_in_memory(0);
  fill();
  const std::string copy = back_up("ours");
  EXPECT_NE(copy.find("ours small"), std::string::npos);
  EXPECT_EQ(copy.find("theirs"), std::string::npos);
}

TEST_F(NamespaceBackup, OfOneThatHasStoredNothingIsAnEmptyStore) {
  store = sqlite::open_on_disk({.directory = scratch.path() / "data"});
  fill();
  restore(back_up("new"));
  EXPECT_THAT(store->namespaces(), ElementsAre(FieldsAre(0, "/")));
  EXPECT_THAT(jobs().queues(), IsEmpty());
}

TEST_F(NamespaceBackup, ALargeOneIsMadeInStepsWhileTheStoreChanges) {
  store = sqlite::open_on_disk({.directory = scratch.path() / "data"});
  create_queue();
  add_many(3000, 5000);
  settle(claim(10));
  store->commit();
  std::string copy;
  int steps = 0;
  for (const auto backup = store->start_backup("/"); const auto piece = backup->next(); ++steps) {
    copy += *piece;
    if (!copy.empty()) continue;
    jobs().remember(std::to_string(steps), Time::max());
    store->commit();
  }
  EXPECT_GT(steps, 8 + static_cast<int>(copy.size() / (256 * core::kKiB)));
  restore(copy);
  EXPECT_EQ(drain(), 2990);
}

// A table that a new format adds must be copied too, or be known to need no copy.
TEST_F(NamespaceBackup, KnowsEveryTable) {
  sqlite::Database database(":memory:");
  sqlite::migrate(database, 0, sqlite::format_steps());
  EXPECT_EQ(database.ask("SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name NOT IN "
                         "('damaged', 'in_use', 'last_commit', 'sqlite_sequence')"),
            20);
}

}  // namespace
}  // namespace holler::store
