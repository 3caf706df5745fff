"""delay.py SECONDS FROM:TO...: forwards loopback ports, and adds that round-trip time."""
import asyncio
import functools
import sys

ROUND_TRIP = float(sys.argv[1])


async def carry(reader, writer):
    loop = asyncio.get_running_loop()
    try:
        while data := await reader.read(1 << 16):
            loop.call_later(ROUND_TRIP / 2, writer.write, data)
    except ConnectionError:
        pass
    loop.call_later(ROUND_TRIP / 2, writer.close)


async def forward(port, near_reader, near_writer):
    await asyncio.sleep(ROUND_TRIP)  # TCP's own handshake.
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))


async def main():
    for route in sys.argv[2:]:
        near, far = map(int, route.split(":"))
        await asyncio.start_server(functools.partial(forward, far), "127.0.0.1", near)
    await asyncio.Event().wait()


asyncio.run(main())
