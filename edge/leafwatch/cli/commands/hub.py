import gc
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from leafwatch.cli.options import FARM, Database, Mqtt, MqttCaFile, MqttPasswordFile, MqttProtocol, StateDir
from leafwatch.core.errors import LeafwatchError

PANEL = FARM


def hub(
    state_dir: StateDir,
    mqtt: Mqtt,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The dashboard's port.")] = 8080,
    listen: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 opens it to other devices.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name by which browsers reach it.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="That certificate's private key.")] = None,
    signing_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Lets the dashboard release models and change settings.")
    ] = None,
    database: Database = None,
    mqtt_password_file: MqttPasswordFile = None,
    mqtt_ca_file: MqttCaFile = None,
    mqtt_protocol: MqttProtocol = "5",
) -> None:
    """Run the farm's dashboard."""
    from leafwatch.cli.running import log_progress, stop_on_signal
    from leafwatch.cli.terminal import say
    from leafwatch.core.files import lock_folder
    from leafwatch.hub.scratch import clear_scratch
    from leafwatch.hub.service import build_hub
    from leafwatch.hub.store.database import Database as Store
    from leafwatch.hub.web.server import Server
    from leafwatch.hub.web.shared_login import open_logins
    from leafwatch.protocol.broker import BrokerSettings
    from leafwatch.protocol.keys import read_private_key

    if bool(tls_cert) != bool(tls_key):
        raise LeafwatchError("give both --tls-cert and --tls-key")
    broker = BrokerSettings.from_options(mqtt, mqtt_password_file, mqtt_ca_file, mqtt_protocol)
    key = read_private_key(signing_key) if signing_key else None
    log_progress()
    with lock_folder(state_dir, "hub"), closing(Store(state_dir, database).open()) as store:
        clear_scratch(state_dir)
        tls = (tls_cert, tls_key) if tls_cert and tls_key else None
        service = build_hub(store, broker, key)
        logins, file, made = open_logins(store, service.clock)
        server = Server(service, logins, listen, port, allow_host or (), tls)
        say(f"The dashboard is at {server.address}", "bold")
        shown = f". It is {made}" if made and sys.stdout.isatty() else ""  # never into a log
        say(f"The password is in {file}{shown}")
        stop_on_signal(server.stop)
        # A large fleet's page makes many short-lived objects, and each full collection would go through every module.
        gc.freeze()
        gc.set_threshold(50_000)
        server.run()
