"""Sends each line of its input to a WebSocket, and prints each message and then the close code."""

import asyncio
import ssl
import sys

import websockets


async def send_input(socket):
    while line := await asyncio.to_thread(sys.stdin.readline):
        await (await socket.ping())
        await socket.send(line.removesuffix("\n"))
    await socket.close()


async def main(url, ca=None):
    trust = ssl.create_default_context(cafile=ca) if ca else None
    async with websockets.connect(url, ssl=trust) as socket:
        sender = asyncio.create_task(send_input(socket))
        async for message in socket:
            print(message, flush=True)
        await sender
    print("closed with", socket.close_code)


asyncio.run(main(*sys.argv[1:]))
