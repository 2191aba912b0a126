"""The line protocol over a WebSocket."""

from tests.model.line_driver import LineDriver

TEXT, CLOSE = 0x81, 0x88
PING = b"\x89\x00"
UPGRADE = (
    b"GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


class WebSocketDriver(LineDriver):
    protocol = "websocket"
    _is_upgraded = False

    def log_in(self):
        self.output += UPGRADE
        super().log_in()

    def send_line(self, line):
        assert len(line) < 126, "a longer size takes more bytes"
        # A mask of zeros leaves the text as it is.
        self.output += bytes([TEXT, 0x80 | len(line), 0, 0, 0, 0]) + line.encode()

    def next_line(self):
        if not self._is_upgraded:
            if b"\r\n\r\n" not in self.input:
                return ""
            head = self.take(self.input.index(b"\r\n\r\n") + 4)
            if head.startswith(b"HTTP/1.1 503"):
                self.close()
                return "-ERR shutting-down"
            assert head.startswith(b"HTTP/1.1 101"), head
            self._is_upgraded = True
        while self.input.startswith(PING):
            self.take(len(PING))
        if len(self.input) < 2:
            return ""
        kind, size = self.input[:2]
        start = {126: 4, 127: 10}.get(size, 2)
        end = start + (size if start == 2 else int.from_bytes(self.input[2:start], "big"))
        if len(self.input) < end:
            return ""
        payload = self.take(end)[start:]
        assert kind in (TEXT, CLOSE), kind
        return payload.decode() if kind == TEXT else ""
