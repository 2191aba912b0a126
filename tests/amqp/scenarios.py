"""All scenarios. Each acts through a ScenarioContext, and uses only names that begin with its own."""

from concurrent.futures import ThreadPoolExecutor

from tests.amqp import connection_scenarios, dead_letter_scenarios, exchange_scenarios, queue_scenarios  # noqa: F401
from tests.amqp.scenario_context import SCENARIOS, play


def play_all(*ports):
    """Returns a future of each one's record."""
    alone = "topic_space"  # It binds "#", and would get the others' messages.
    with ThreadPoolExecutor(4) as pool:
        played = {alone: pool.submit(play, alone, *ports)}
        played[alone].exception()
        return played | {name: pool.submit(play, name, *ports) for name in SCENARIOS if name != alone}
