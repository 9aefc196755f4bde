from pathlib import Path

from leafwatch.cli.options import STATION, Config

PANEL = STATION


def run(config: Config = Path("station.toml")) -> None:
    """Run a station until it is stopped."""
    from leafwatch.cli.running import log_progress, stop_on_signal
    from leafwatch.core.settings import read_settings
    from leafwatch.station.loop import Station
    from leafwatch.station.settings import StationSettings
    from leafwatch.station.system_clock import SystemClock

    settings = read_settings(config, StationSettings)
    log_progress()
    station = Station(settings, SystemClock(settings.station.trust_clock))
    stop_on_signal(station.stop)
    station.run()
