"""Leafwatch: crop leaves watched from a Raspberry Pi."""

__version__ = "0.1.0"
