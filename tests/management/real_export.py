"""Imports what a real RabbitMQ exports."""

from tests.http.fixture import basic
from tests.management.fixture import Api
from tests.support.broker import Broker

ARGUMENTS = {
    "x-message-ttl": 60_000,
    "x-dead-letter-exchange": "events",
    "x-max-priority": 3,
}
REQUESTS = (
    ("PUT", "vhosts/shop", None),
    ("PUT", "permissions/shop/guest", {"configure": ".*", "write": ".*", "read": ".*"}),
    ("PUT", "queues/shop/new%20orders", {"durable": True, "arguments": ARGUMENTS}),
    ("PUT", "exchanges/shop/events", {"type": "headers", "durable": True}),
    (
        "POST",
        "bindings/shop/e/events/q/new%20orders",
        {"arguments": {"x-match": "any", "n": 1}},
    ),
    ("POST", "bindings/shop/e/amq.topic/e/events", {"routing_key": "orders.#"}),
)


def check_import_from(rabbitmq, test):
    theirs = Api(rabbitmq.http_port, basic("guest", "guest"))
    for request in REQUESTS:
        theirs.do(*request)
    file = theirs.get("definitions")
    broker = Broker()
    test.addCleanup(broker.stop)
    ours = Api(broker.http_port)
    left_out = ours.do("POST", "definitions", file)["not_imported"]
    test.assertEqual(
        {each["kind"] for each in left_out}, {"user", "permission", "global parameter"}
    )
    exported = ours.get("definitions")
    for section in ("vhosts", "queues", "exchanges", "bindings"):
        test.assertCountEqual(exported[section], file[section])
