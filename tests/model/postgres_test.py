"""Seeded trials on PostgreSQL. Odd seeds run the broker with one thread, even ones with three."""

import unittest

from tests.model.stores import Postgres
from tests.model.trial import run_trial, seeds


class PostgresTest(unittest.TestCase):
    def test_every_answer_fits_the_model(self):
        for seed in seeds(usual="1-2"):
            with self.subTest(seed=seed):
                run_trial(seed, Postgres)
