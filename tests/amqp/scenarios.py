"""All scenarios. Each acts through a ScenarioContext, and uses only names that begin with its own."""

from concurrent.futures import ThreadPoolExecutor

from tests.amqp import (  # noqa: F401
    connection_scenarios,
    consumer_scenarios,
    dead_letter_scenarios,
    exchange_scenarios,
    queue_scenarios,
)
from tests.amqp.scenario_context import SCENARIOS, Clients, play


def play_all(*ports, names=SCENARIOS, clients=Clients):
    """Returns a future of each one's record."""
    alone = "topic_space"  # It binds "#", and would get the others' messages.
    played = {}
    for group in ({alone} & set(names), [name for name in names if name != alone]):
        with ThreadPoolExecutor(4) as pool:
            played |= {name: pool.submit(play, name, clients(*ports)) for name in group}
    return played
