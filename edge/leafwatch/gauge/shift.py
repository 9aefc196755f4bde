"""Measuring one leaf with two gauges."""

from leafwatch.core.arrays import Image
from leafwatch.core.errors import UnusablePhoto
from leafwatch.gauge.measuring import Gauge, measure_severity
from leafwatch.gauge.stillness import LastSearch


def paired_severities(before: Gauge, after: Gauge, bgr: Image) -> list[tuple[float, float]]:
    """Of the photo's main leaf; empty unless both can measure it."""
    search = LastSearch()  # gauges differ in their lesions alone, so one search serves both
    try:
        old, new = (measure_severity(gauge.measure(bgr, most=1, last=search).subject)[0] for gauge in (before, after))
    except UnusablePhoto:
        return []
    return [] if old is None or new is None else [(old, new)]
