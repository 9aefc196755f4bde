"""The lamp and the button."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from leafwatch.core.settings import SettingsError


class Pins:
    def __init__(self, lamp_pin: int | None, button_pin: int | None, pressed: Callable[[], None]) -> None:
        self._lamp: Any = None
        self._button: Any = None
        if lamp_pin is None and button_pin is None:
            return
        import gpiozero

        try:
            if lamp_pin is not None:
                self._lamp = gpiozero.DigitalOutputDevice(lamp_pin)
            if button_pin is not None:
                self._button = gpiozero.Button(button_pin, bounce_time=0.05)
                self._button.when_pressed = lambda: pressed()
        except Exception as error:  # each of gpiozero's back ends has errors of its own
            self.close()
            raise SettingsError(f"cannot use the GPIO pins ({error}); is the user in the group gpio?") from error

    def light(self, on: bool) -> None:
        if self._lamp:
            self._lamp.value = on

    @contextmanager
    def lit(self) -> Iterator[None]:
        before = bool(self._lamp and self._lamp.value)
        self.light(True)
        try:
            yield
        finally:
            self.light(before)

    def close(self) -> None:
        for device in (self._lamp, self._button):
            if device:
                device.close()
