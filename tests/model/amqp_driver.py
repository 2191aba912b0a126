"""AMQP 0-9-1, with pika's codec. None of pika's connections would pipeline every method."""

import itertools

from pika import frame, spec

from tests.model import operations as ops
from tests.model.driver import Driver
from tests.model.names import OVERFLOW, PASSWORD, QUEUES, ROLLING

TOPICS = "amq.topic"
BODY_FRAME = 4096 - 8
NACK_CODES = ["queue-full", "storage"]
CLOSE_CODES = {403: ["denied"], 404: ["no-queue"], 406: ["queue-full", "no-job"], 506: ["storage"]}
ANSWERS = {
    ops.Declare: spec.Queue.DeclareOk,
    ops.Bind: spec.Queue.BindOk,
    ops.Unbind: spec.Queue.UnbindOk,
    ops.Drop: spec.Queue.DeleteOk,
    ops.Purge: spec.Queue.PurgeOk,
    ops.Consume: spec.Basic.ConsumeOk,
    ops.Transaction: spec.Tx.CommitOk,
}
SETUP_ANSWERS = (spec.Channel.OpenOk, spec.Confirm.SelectOk, spec.Tx.SelectOk, spec.Basic.QosOk)

# What a channel is for. An error ends only one, and the others go on.
PUBLISHING, OTHER, TRANSACTIONS = "publishing", "other", "transactions"


def arguments_of(queue):
    if queue == ROLLING:
        target = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": OVERFLOW.name}
        return {"x-max-length": 2, **target}
    return {"x-max-length": queue.limit, "x-overflow": "reject-publish"} if queue.limit else None


class Channel:
    def __init__(self, number, purpose):
        self.number = number
        self.purpose = purpose
        self.unanswered = []
        self.unconfirmed = {}
        self.published = 0


class AmqpDriver(Driver):
    protocol = "amqp"
    can = (
        *(ops.Declare, ops.Bind, ops.Unbind, ops.Drop, ops.Purge, ops.Consume),
        *(ops.Publish, ops.Settle, ops.Transaction),
    )

    def __init__(self, record, port, user):
        super().__init__(record, port, user)
        self.is_blocked = False
        self._channels = {}
        self._numbers = itertools.count(1)
        self._consumers = {}
        capabilities = {"connection.blocked": True, "consumer_cancel_notify": True}
        login = f"\0{user}\0{PASSWORD}"
        self.output += frame.ProtocolHeader().marshal()
        self._write(0, spec.Connection.StartOk({"capabilities": capabilities}, "PLAIN", login))
        self._write(0, spec.Connection.TuneOk(channel_max=0, frame_max=0, heartbeat=0))
        self._write(0, spec.Connection.Open("/"))

    def needs_transaction(self, delivery):
        return delivery.handle[0] == self._channel_for(TRANSACTIONS).number

    def _write(self, number, method):
        self.output += frame.Method(number, method).marshal()

    def _channel_for(self, purpose):
        for channel in self._channels.values():
            if channel.purpose == purpose:
                return channel
        channel = Channel(next(self._numbers), purpose)
        self._channels[channel.number] = channel
        self._write(channel.number, spec.Channel.Open())
        mode = spec.Tx.Select() if purpose == TRANSACTIONS else spec.Confirm.Select()
        self._write(channel.number, mode)
        return channel

    def _choose_channel(self, op):
        match op:
            case ops.Settle():
                return self._channels[op.handle[0]]
            case ops.Transaction():
                return self._channel_for(TRANSACTIONS)
            case ops.Publish():
                return self._channel_for(PUBLISHING)
            case ops.Consume():
                return self._channel_for(TRANSACTIONS if op.prefetch % 2 else OTHER)
        # Some declarations stand between publishes, and some run beside them.
        return self._channel_for(PUBLISHING if op.start % 2 else OTHER)

    def encode(self, operations):
        for op in operations:
            channel = self._choose_channel(op)
            if isinstance(op, ops.Settle):
                self.unanswered.remove(op)  # It gets no answer, so its outcome stays unknown.
            else:
                channel.unanswered.append(op)
            if isinstance(op, ops.Publish):
                channel.published += 1
                channel.unconfirmed[channel.published] = op
            self._encode(op, channel.number)

    def _encode(self, op, number):
        if not isinstance(op, ops.Settle):
            op.stream = self.name, number
        match op:
            case ops.Publish():
                body = op.payload().encode()
                exchange, key = (TOPICS, op.topic) if op.topic else ("", op.queue)
                self._write(number, spec.Basic.Publish(exchange=exchange, routing_key=key))
                self.output += frame.Header(number, len(body), spec.BasicProperties()).marshal()
                for start in range(0, len(body), BODY_FRAME):
                    self.output += frame.Body(number, body[start : start + BODY_FRAME]).marshal()
            case ops.Settle(verdict="ack"):
                self._write(number, spec.Basic.Ack(op.handle[1]))
            case ops.Settle(verdict="nack"):
                self._write(number, spec.Basic.Nack(op.handle[1], requeue=True))
            case ops.Transaction():
                for step in op.steps:
                    self._encode(step, number)
                self._write(number, spec.Tx.Commit())
            case ops.Declare():
                queue = QUEUES[op.queue]
                settings = {"durable": queue.durable, "arguments": arguments_of(queue)}
                self._write(number, spec.Queue.Declare(queue=op.queue, **settings))
            case ops.Bind() | ops.Unbind():
                op.admin_may = False
                method = spec.Queue.Bind if isinstance(op, ops.Bind) else spec.Queue.Unbind
                self._write(number, method(queue=op.queue, exchange=TOPICS, routing_key=op.topic))
            case ops.Drop():
                self._write(number, spec.Queue.Delete(queue=op.queue))
            case ops.Purge():
                self._write(number, spec.Queue.Purge(queue=op.queue))
            case ops.Consume():
                self._consumers[str(op.start)] = op
                self._write(number, spec.Basic.Qos(prefetch_count=op.prefetch))
                self._write(number, spec.Basic.Consume(queue=op.queue, consumer_tag=str(op.start)))

    def parse(self):
        data = bytes(self.input)
        used, first = frame.decode_frame(data)
        if first is None:
            return False
        method, body = getattr(first, "method", None), b""  # A heartbeat has none.
        if isinstance(method, spec.Basic.Deliver):
            size, header = frame.decode_frame(data[used:])
            while size and len(body) < header.body_size:
                used += size
                size, part = frame.decode_frame(data[used:])
                body += part.fragment if part else b""
            if not size:
                return False
            used += size
        self.take(used)
        if first.channel_number == 0:
            self._take_connection_method(method)
        else:
            self._take_method(self._channels[first.channel_number], method, body)
        return True

    def _take_connection_method(self, method):
        match method:
            case spec.Connection.Blocked() | spec.Connection.Unblocked():
                self.is_blocked = isinstance(method, spec.Connection.Blocked)
            case spec.Connection.Close():
                self.farewell = method.reply_text
                self.close()

    def _take_method(self, channel, method, body):
        match method:
            case spec.Basic.Deliver():
                handle = channel.number, method.delivery_tag
                self.deliver(self._consumers[method.consumer_tag], body, handle)
            case spec.Basic.Ack() | spec.Basic.Nack():
                self._take_confirm(channel, method)
            case spec.Channel.Close():
                self._take_close(channel, method)
            case spec.Basic.Cancel():
                pass
            case _ if not isinstance(method, SETUP_ANSWERS):
                assert channel.unanswered, f"{self.name} got an answer to nothing: {method}"
                op = channel.unanswered.pop(0)
                assert type(method) is ANSWERS.get(type(op)), f"{method} is no answer to {op}"
                if isinstance(op, ops.Purge):
                    op.count = method.message_count
                self.succeed(op)

    def _take_confirm(self, channel, method):
        last = method.delivery_tag
        assert last in channel.unconfirmed, f"{self.name} got an answer to nothing: {method}"
        tags = [tag for tag in channel.unconfirmed if tag <= last] if method.multiple else [last]
        for tag in tags:
            op = channel.unconfirmed.pop(tag)
            channel.unanswered.remove(op)
            if isinstance(method, spec.Basic.Ack):
                self.succeed(op)
            else:
                self.refuse(op, NACK_CODES, "basic.nack")

    def _take_close(self, channel, method):
        """It refuses the first command without an answer. Only publishes may run after that."""
        assert channel.unanswered, f"{self.name} got an answer to nothing: {method}"
        first, *later = channel.unanswered
        self.refuse(first, CLOSE_CODES.get(method.reply_code, ["other"]), method.reply_text)
        streamed = isinstance(first, ops.Publish)
        for op in later:
            streamed = streamed and isinstance(op, ops.Publish)
            self.unanswered.remove(op)
            self.record.finish(op, ops.UNKNOWN if streamed else ops.REFUSED, text="channel closed")
        self.held = [each for each in self.held if each.handle[0] != channel.number]
        del self._channels[channel.number]
        self._write(channel.number, spec.Channel.CloseOk())
