"""As stored_once_test.py, on PostgreSQL."""

from tests.promises import stored_once_test
from tests.support.postgres import Postgres, url_of


class StoredOnceOnPostgresTest(stored_once_test.StoredOnceTest):
    def setUp(self):
        self.postgres = Postgres()
        self.addCleanup(self.postgres.remove)
        self.start("--store", url_of(self.postgres.start()))

    def stored_bytes(self):
        """Of the live rows in all tables. The files do not shrink, as their space is used again."""
        script = r"""
SELECT format('SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM holler.%I t', tablename)
FROM pg_tables WHERE schemaname = 'holler' \gexec"""
        return sum(map(int, self.postgres.sql(script).split()))
