"""A broker on loopback, so that the demo needs nothing installed. A farm uses Mosquitto."""

import asyncio
import logging
import socket
import threading

from amqtt.broker import Broker

from leafwatch.protocol.broker import BrokerSettings

_ANONYMOUS = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}


def start_broker() -> BrokerSettings:
    """It runs until the process ends."""
    for name in ("amqtt", "transitions", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    async def start() -> Broker:
        broker = Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": _ANONYMOUS})
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()
    asyncio.run_coroutine_threadsafe(start(), loop).result()
    return BrokerSettings(url=f"mqtt://{address}", protocol="3.1.1")
