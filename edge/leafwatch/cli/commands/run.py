import gc
from pathlib import Path

from leafwatch.cli.options import STATION, Config

PANEL = STATION


def run(config: Config = Path("station.toml")) -> None:
    """Run a station until it is stopped."""
    gc.disable()  # loading makes little garbage, and a great many objects to search for it
    from leafwatch.cli.running import log_progress, stop_on_signal
    from leafwatch.core.settings import read_settings
    from leafwatch.station.loop import build_station
    from leafwatch.station.settings import StationSettings

    gc.freeze()
    gc.enable()
    settings = read_settings(config, StationSettings)
    log_progress()
    station = build_station(settings, config.absolute().parent)
    stop_on_signal(station.stop)
    station.run()
