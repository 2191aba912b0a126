"""Seeded trials on SQLite. Odd seeds run the broker with one thread, even ones with three."""

import unittest

from tests.model.stores import Sqlite
from tests.model.trial import run_trial, seeds


class SqliteTest(unittest.TestCase):
    def test_every_answer_fits_the_model(self):
        for seed in seeds(usual="1-4"):
            with self.subTest(seed=seed):
                run_trial(seed, Sqlite)
