"""Leafwatch: crop leaves watched from a Raspberry Pi."""

__version__ = "0.2.0"
