#include "broker/store/postgres/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "broker/store/postgres/history_tables.h"
#include "broker/store/store.h"

namespace holler::postgres {
namespace {

// Advisory locks have the class 0x486f6c72, "Holr". Number 0 guards the schema, and 1 is the turn.
constexpr std::string_view kBaseSchema = R"(
CREATE TABLE schema_version (version bigint NOT NULL);
INSERT INTO schema_version VALUES (0);
CREATE TABLE damaged (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, origin bytea NOT NULL, record bytea NOT NULL);
CREATE FUNCTION take_turn() RETURNS void LANGUAGE sql
  AS 'SELECT pg_advisory_xact_lock(1215261810, 1)';
)";

// What lets a broker notice that the store has become older, or empty. See epoch.h.
constexpr std::string_view kSecondStep = R"(
CREATE TABLE store (
  id bigint PRIMARY KEY,
  epoch bigint NOT NULL,     -- The seq at which it began.
  server_start timestamptz,  -- These three are the server's, when it began.
  timeline text,
  system_id text,
  written_by xid,            -- The row's xmin, unless it came from a dump. NULL once emptied.
  emptied text);             -- The name of a table that something other than a broker has emptied.
-- The first step makes schema_version first, but a dump makes tables in the order of their names.
INSERT INTO store (id, epoch, written_by)
VALUES (hashtextextended(gen_random_uuid()::text, 0) | 1, 0,
  CASE WHEN 'schema_version'::regclass < 'damaged'::regclass THEN pg_current_xact_id()::xid
       ELSE '0' END);
ALTER TABLE history_skips ADD has_lost boolean NOT NULL DEFAULT true;

-- These two are NULL on a server that does not tell.
CREATE FUNCTION server_timeline() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN left(pg_walfile_name(pg_current_wal_lsn()), 8);
EXCEPTION WHEN OTHERS THEN RETURN NULL;
END $$;
CREATE FUNCTION server_system_id() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN (pg_control_system()).system_identifier;
EXCEPTION WHEN OTHERS THEN RETURN NULL;
END $$;

CREATE TABLE last_commits (
  writer bigint PRIMARY KEY, number bigint NOT NULL, written timestamptz NOT NULL)
  WITH (fillfactor = 50);
CREATE FUNCTION check_store(expected_epoch bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF NOT EXISTS (SELECT FROM store WHERE epoch = expected_epoch AND written_by = xmin) THEN
    RAISE 'the store was emptied, replaced or restored';
  END IF;
END $$;
-- A commit waits for the standbys only if its transaction has written.
CREATE FUNCTION mark_commit(own_writer bigint, own_number bigint, must_wait boolean) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
  IF NOT must_wait AND pg_current_xact_id_if_assigned() IS NULL THEN RETURN; END IF;
  UPDATE last_commits SET number = own_number, written = clock_timestamp() WHERE writer = own_writer;
  IF NOT FOUND THEN INSERT INTO last_commits VALUES (own_writer, own_number, clock_timestamp()); END IF;
END $$;

CREATE FUNCTION note_emptied() RETURNS trigger LANGUAGE plpgsql SET search_path = holler AS $$
DECLARE is_emptied boolean := true;
BEGIN
  IF pg_trigger_depth() > 1 THEN RETURN NULL; END IF;  -- It follows from another table's change.
  IF TG_OP = 'DELETE' THEN
    EXECUTE format('SELECT NOT EXISTS (SELECT FROM %I)', TG_TABLE_NAME) INTO is_emptied;
    -- A broker from before this step does not set holler.is_broker.
    is_emptied := is_emptied AND EXISTS (SELECT FROM gone)
      AND NOT EXISTS (SELECT FROM brokers WHERE pid = pg_backend_pid());
  END IF;
  IF NOT is_emptied THEN RETURN NULL; END IF;
  -- So that the store is sound if the operator chooses to go on with it.
  IF TG_TABLE_NAME = 'jobs' THEN
    DELETE FROM tallies;
    DELETE FROM bodies;
  ELSIF TG_TABLE_NAME = 'history' THEN
    DELETE FROM history_topics;
    UPDATE history_state SET bytes = 0;
  END IF;
  DELETE FROM publish_ids;  -- Or a lost message that is sent again would pass for a repeat.
  -- The name of a table that the store cannot do without stays.
  UPDATE store SET emptied = TG_TABLE_NAME, written_by = NULL
  WHERE emptied IS NULL OR emptied IN ('jobs', 'history', 'publish_ids');
  RETURN NULL;
END $$;
DO $$
DECLARE name text;
BEGIN
  FOREACH name IN ARRAY ARRAY['jobs', 'bodies', 'tallies', 'publish_ids', 'queues', 'bindings',
    'definitions', 'catalog_version', 'history', 'history_topics', 'history_rules',
    'history_erased', 'history_skips', 'history_state']
  LOOP
    EXECUTE format('CREATE TRIGGER truncated AFTER TRUNCATE ON %I EXECUTE FUNCTION note_emptied()',
                   name);
    EXECUTE format('CREATE TRIGGER emptied AFTER DELETE ON %I REFERENCING OLD TABLE AS gone '
      'WHEN (current_setting(''holler.is_broker'', true) IS DISTINCT FROM ''on'') '
      'EXECUTE FUNCTION note_emptied()', name);
  END LOOP;
END $$;
)";

// In a database with a publication FOR ALL TABLES, only a table with a primary key can be updated,
// and that key must not be a generated column.
constexpr std::string_view kThirdStep = R"(
ALTER TABLE definitions ALTER digest DROP EXPRESSION;
-- These tables have one row. A second shows that a dump was loaded on top of the store, so it
-- gets a key of its own instead of being refused.
CREATE FUNCTION number_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE format('SELECT coalesce(max(row_id), 0) + 1 FROM %s', TG_RELID::regclass) INTO NEW.row_id;
  RETURN NEW;
END $$;
DO $$
DECLARE name text;
BEGIN
  FOREACH name IN ARRAY ARRAY['schema_version', 'catalog_version', 'history_state'] LOOP
    EXECUTE format('ALTER TABLE %I ADD row_id integer PRIMARY KEY DEFAULT 1', name);
    EXECUTE format('CREATE TRIGGER numbered BEFORE INSERT ON %I FOR EACH ROW '
      'EXECUTE FUNCTION number_row()', name);
  END LOOP;
END $$;
)";

// What a schema of each version consists of. A restore makes the indexes, triggers and foreign keys
// last, after all rows.
struct Parts {
  std::int64_t relations = 0;  // Tables, indexes and sequences.
  std::int64_t rules = 0;      // Triggers and foreign keys.
};
constexpr std::array<Parts, 3> kPartsOfVersion{{{47, 5}, {51, 33}, {54, 36}}};

[[noreturn]] void refuse(Connection& connection, std::string_view why) {
  connection.rollback();
  throw store::StoreError(store::StoreError::Kind::kUndone,
                          fmt::format("the store in PostgreSQL {}", why));
}

[[noreturn]] void refuse_as_broken(Connection& connection, std::string_view why) {
  refuse(connection,
         fmt::format("{}. Unless a restore is under way, drop the schema holler, and then restore "
                     "a backup, or restart the brokers to begin with an empty store",
                     why));
}

[[noreturn]] void refuse_as_emptied(Connection& connection, std::string_view table) {
  const std::string why =
      fmt::format("was emptied: something other than a broker removed all rows of {}", table);
  if (table != "jobs" && table != "history" && table != "publish_ids") {
    refuse_as_broken(connection, why);
  }
  refuse(connection, why +
                         ". Restore a backup, or go on with what is left: "
                         "UPDATE holler.store SET emptied = NULL");
}

void require_one_row(Connection& connection, std::string_view table) {
  const std::int64_t rows =
      connection.query(fmt::format("SELECT count(*) FROM {}", table)).number();
  if (rows == 0) refuse_as_broken(connection, fmt::format("was emptied: {} has no row", table));
  if (rows > 1) refuse_as_broken(connection, "had a dump loaded on top of it");
}

// Returns its version, or 0 if there is no store.
std::size_t inspect(Connection& connection, std::size_t newest_version) {
  const Result found = connection.query(R"(
WITH own AS (SELECT oid, relname, relkind FROM pg_class
             WHERE relnamespace = to_regnamespace('holler'))
SELECT (SELECT count(*) FROM own WHERE relkind IN ('r', 'i', 'S')),
  (SELECT count(*) FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM own) AND NOT tgisinternal) +
  (SELECT count(*) FROM pg_constraint WHERE conrelid IN (SELECT oid FROM own) AND contype = 'f'),
  EXISTS (SELECT FROM own WHERE relname = 'schema_version'),
  EXISTS (SELECT FROM own WHERE relname IN ('jobs', 'bindings', 'history_state')))");
  constexpr std::string_view kIncomplete = "lacks some of its tables, indexes or triggers";
  if (found.number(0, 2) == 0) {
    if (found.number(0, 3) != 0) refuse_as_broken(connection, kIncomplete);
    return 0;
  }
  require_one_row(connection, "schema_version");
  const auto version =
      static_cast<std::size_t>(connection.query("SELECT version FROM schema_version").number());
  if (version > newest_version) {
    refuse(connection,
           fmt::format("has version {}, and this broker knows only up to {}; run a newer broker",
                       version, newest_version));
  }
  const Parts& parts =
      kPartsOfVersion.at(std::clamp<std::size_t>(version, 1, kPartsOfVersion.size()) - 1);
  if (found.number(0, 0) < parts.relations || found.number(0, 1) < parts.rules) {
    refuse_as_broken(connection, kIncomplete);
  }
  require_one_row(connection, "catalog_version");
  require_one_row(connection, "history_state");
  if (version < 2) return version;
  require_one_row(connection, "store");
  const Result emptied = connection.query("SELECT emptied FROM store");
  if (!emptied.is_null(0, 0)) refuse_as_emptied(connection, emptied.bytes(0, 0));
  return version;
}

void require_same_store(Connection& connection, std::size_t version, std::int64_t store_id) {
  if (version == 0) {
    refuse(connection,
           "was dropped. Restore a backup, or restart the brokers to begin with an empty store");
  }
  if (version < 2 || connection.query("SELECT id FROM store").number() != store_id) {
    refuse(connection,
           "was replaced by another. Restore a backup of the first, or restart this broker to use "
           "the one that is there");
  }
}

}  // namespace

std::vector<std::string> schema_steps() {
  std::string first(kBaseSchema);
  first += job_schema();
  first += HistoryTables::kSchema;
  return {first, std::string(kSecondStep), std::string(kThirdStep)};
}

void lock_schema(Connection& connection) {
  connection.send("SELECT pg_advisory_xact_lock(1215261810, 0)");
}

std::size_t prepare_schema(Connection& connection, std::span<const std::string> steps,
                           std::int64_t store_id) {
  lock_schema(connection);
  const std::size_t version = inspect(connection, steps.size());
  if (store_id != 0) require_same_store(connection, version, store_id);
  // Only if need be, since an owner of the schema may lack the right.
  if (connection.query("SELECT to_regnamespace('holler') IS NULL").number() != 0) {
    connection.execute("CREATE SCHEMA holler");
  }
  for (const std::string& step : steps.subspan(version)) connection.execute(step);
  if (version < steps.size()) {
    connection.send("UPDATE schema_version SET version = $1", steps.size());
  }
  connection.commit();
  return version;
}

}  // namespace holler::postgres
