#include <string_view>

#include "broker/store/postgres/schema/steps.h"

// The step to version 7, which counts the bytes of each namespace. docs/postgresql-internals.md
// explains it, under "The size of a namespace".
namespace holler::postgres {
namespace {

constexpr std::string_view kV7Tables = R"(
ALTER TABLE brokers DROP CONSTRAINT brokers_schema_version_check, ADD CHECK (schema_version = 7);
-- No earlier broker stored anything outside the default namespace.
ALTER TABLE shared_bodies ADD namespace bigint NOT NULL DEFAULT 0;
)";

constexpr std::string_view kV7Counting = R"(
-- What a topic or a publish id takes, with its row and indexes.
CREATE FUNCTION key_bytes(k bytea) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT 2 * octet_length(k)::bigint + 128 $$;

CREATE FUNCTION add_namespace_bytes(n bigint, bytes numeric) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF bytes <> 0 THEN PERFORM add_counts(-4 - n, 0, 0, 0, 0, bytes::bigint); END IF;
END $$;

CREATE FUNCTION count_shared_bytes() RETURNS trigger LANGUAGE plpgsql SET search_path = holler AS $$ BEGIN
  PERFORM add_counts(CASE namespace WHEN 0 THEN counts_id(TG_TABLE_NAME) ELSE -4 - namespace END, 0, 0, 0,
                     CASE TG_OP WHEN 'INSERT' THEN sum(size) ELSE -sum(size) END::bigint, 0)
  FROM changed GROUP BY namespace;
  RETURN NULL;
END $$;

DROP TRIGGER inserted ON shared_bodies;
DROP TRIGGER deleted ON shared_bodies;
CREATE TRIGGER inserted AFTER INSERT ON shared_bodies REFERENCING NEW TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION count_shared_bytes();
CREATE TRIGGER deleted AFTER DELETE ON shared_bodies REFERENCING OLD TABLE AS changed
  FOR EACH STATEMENT EXECUTE FUNCTION count_shared_bytes();
)";

constexpr std::string_view kV7Errors = R"(
-- As in version 5, but a job's last error counts toward its queue's size.
CREATE OR REPLACE FUNCTION count_jobs() RETURNS trigger
LANGUAGE plpgsql SET search_path = holler AS $$
BEGIN
  IF TG_ARGV[0] = '-1' THEN
    PERFORM add_counts(queue, -count(*), -count(*) FILTER (WHERE due > 0),
      -count(*) FILTER (WHERE holder > 0),
      -sum(CASE WHEN shared THEN 0 ELSE size END + octet_length(last_error)), -sum(weight))
    FROM changed GROUP BY queue;
    RETURN NULL;
  END IF;
  PERFORM add_counts(queue, sum(jobs)::bigint, sum(delayed)::bigint, sum(held)::bigint,
    sum(size)::bigint, sum(weight)::bigint, min(place), min(due),
    range_agg(CASE WHEN block IS NULL THEN ready_range(priority, place, 9223372036854775807)
              ELSE ready_range(priority, block, block + 32) END) FILTER (WHERE is_ready),
    range_agg(numrange(holder, holder, '[]')) FILTER (WHERE holder > 0))
  FROM (
    SELECT queue, holder, priority, holder = 0 AND due = 0 AND NOT behind AS is_ready,
      CASE TG_OP WHEN 'UPDATE' THEN place / 32 * 32 END AS block, count(*) AS jobs,
      count(*) FILTER (WHERE due > 0) AS delayed, count(*) FILTER (WHERE holder > 0) AS held,
      sum(CASE WHEN shared THEN 0 ELSE size END + octet_length(last_error)) AS size,
      sum(weight) AS weight, min(place) AS place, min(nullif(due, 0)) AS due
    FROM changed GROUP BY 1, 2, 3, 4, 5) alike
  GROUP BY queue;
  RETURN NULL;
END $$;

SELECT add_counts(queue, 0, 0, 0, sum(octet_length(last_error)), 0) FROM jobs
WHERE last_error <> '' GROUP BY queue;
)";

constexpr std::string_view kV7Recounting = R"(
-- Corrects what add_namespace_bytes() has counted. 200 is kBytesPerKeptRow.
CREATE FUNCTION recount_namespaces() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  PERFORM add_namespace_bytes(namespace, sum(bytes)) FROM (
    SELECT namespace, octet_length(record) + 200 FROM history
    UNION ALL SELECT namespace, key_bytes(name) FROM history_topics
    UNION ALL SELECT namespace, key_bytes(id) FROM publish_ids
    UNION ALL SELECT -4 - queue, -weight FROM queue_counts WHERE queue <= -4) each_row (namespace, bytes)
  GROUP BY namespace;
END $$;

-- For an operator who goes on with what is left of an emptied store.
CREATE FUNCTION recount_after_emptying() RETURNS trigger LANGUAGE plpgsql SET search_path = holler AS $$ BEGIN
  PERFORM recount_namespaces();
  RETURN NULL;
END $$;
CREATE TRIGGER accepted AFTER UPDATE OF emptied ON store FOR EACH ROW
  WHEN (OLD.emptied IS NOT NULL AND NEW.emptied IS NULL) EXECUTE FUNCTION recount_after_emptying();

SELECT recount_namespaces();
)";

}  // namespace

SchemaStep step_to_v7() {
  return {.scripts = {kV7Tables, kV7Counting, kV7Errors, kV7Recounting}, .objects = {79, 51}};
}

}  // namespace holler::postgres
