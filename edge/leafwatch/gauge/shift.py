"""Measuring one leaf with two gauges."""

from functools import cache

from leafwatch.core.arrays import Image
from leafwatch.core.errors import UnusablePhoto
from leafwatch.gauge.measuring import Gauge, measure_severity


def paired_severities(before: Gauge, after: Gauge, bgr: Image) -> list[tuple[float, float]]:
    """Of the photo's main leaf; empty unless both can measure it."""
    search = cache(lambda: before.finder.find(bgr))  # gauges differ in their lesions alone
    try:
        leaves = [gauge.measure(bgr, most=1, find=lambda _: search()).subject for gauge in (before, after)]
    except UnusablePhoto:
        return []
    old, new = (measure_severity(leaf)[0] for leaf in leaves)
    return [] if old is None or new is None else [(old, new)]
