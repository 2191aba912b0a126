#include "broker/store/postgres/schema.h"

#include <fmt/core.h>

#include "broker/queue/store.h"
#include "broker/store/postgres/history_tables.h"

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

}  // namespace

std::vector<std::string> schema_steps() {
  std::string first(kBaseSchema);
  first += job_schema();
  first += HistoryTables::kSchema;
  return {first};
}

void lock_schema(Connection& connection) {
  connection.send("SELECT pg_advisory_xact_lock(1215261810, 0)");
}

void prepare_schema(Connection& connection, std::span<const std::string> steps) {
  lock_schema(connection);
  const Result found = connection.query(
      "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'holler'), EXISTS (SELECT FROM "
      "pg_tables WHERE schemaname = 'holler' AND tablename = 'schema_version')");
  // Only if need be, since an owner of the schema may lack the right.
  if (found.number(0, 0) == 0) connection.execute("CREATE SCHEMA holler");
  std::size_t version = 0;
  if (found.number(0, 1) != 0) {
    version = static_cast<std::size_t>(
        connection.query("SELECT max(version) FROM schema_version").number());
  }
  if (version > steps.size()) {
    connection.rollback();
    throw queue::StoreError(
        queue::StoreError::Kind::kUndone,
        fmt::format("the store in PostgreSQL has version {}, and this broker knows only up to {}; "
                    "run a newer broker",
                    version, steps.size()));
  }
  for (const std::string& step : steps.subspan(version)) connection.execute(step);
  if (version < steps.size()) {
    connection.send("UPDATE schema_version SET version = $1", steps.size());
  }
  connection.commit();
}

}  // namespace holler::postgres
