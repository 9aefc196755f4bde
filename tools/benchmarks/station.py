"""A station's start-up time, memory and idle load, with a Pi camera's frame size. Run it in tools/check's environment.

The camera is the tests' stand-in for picamera2, so its child's memory lacks libcamera and its buffers.
"""

import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import psutil

from tests.support.broker import Broker
from tests.support.stations import StationProcess

CAMERA = {"source": "picamera2", "path": None}
BUSY = {"every_minutes": 1e-6, "hours": "always"}
FRAMES, IDLE_SECONDS = 100, 40


def peak_megabytes(pid: int) -> str:
    kilobytes = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return f"{int(kilobytes) / 1024:.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, closing(Broker(Path(scratch, "broker")).start()) as broker:
        subscriber = broker.subscribe("+/+/observation")

        def run(name: str, count: int, **tables: dict) -> tuple[StationProcess, float]:
            station = StationProcess(Path(scratch, name), name, broker.url, "starter:coffee", tables)
            station.environment |= {"NUMBA_CACHE_DIR": scratch, "MALLOC_ARENA_MAX": "2"}
            station.show()
            began = time.perf_counter()
            subscriber.wait_for(station.start().topic("observation"), count, timeout=600)
            return station, time.perf_counter() - began

        for cache in ("cold", "warm"):
            station, seconds = run(cache, 1)
            print(f"First observation, {cache} cache: {seconds:.1f} s, peak {peak_megabytes(station.process.pid)}")
            station.stop()

        station, _ = run("busy", FRAMES, camera=CAMERA, trigger=BUSY)
        (child,) = psutil.Process(station.process.pid).children()
        print(f"{FRAMES} bursts: peak {peak_megabytes(station.process.pid)}, child {peak_megabytes(child.pid)}")
        station.stop()

        for name, tables in (("camera", {"camera": CAMERA}), ("folder", {})):
            station, _ = run(name, 1, **tables)
            time.sleep(5)
            processes = [main := psutil.Process(station.process.pid), *main.children()]
            before = [sum(one.cpu_times()[:2]) for one in processes]
            time.sleep(IDLE_SECONDS)
            shares = [
                f"{(sum(one.cpu_times()[:2]) - used) / IDLE_SECONDS:.1%}"
                for one, used in zip(processes, before, strict=True)
            ]
            print(f"Idle, watching a {name}: {' and '.join(shares)} of a core")
            station.stop()
