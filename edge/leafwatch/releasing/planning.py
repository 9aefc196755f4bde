"""Which signed message a station should get, given what it and the broker already have. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from leafwatch.core.errors import LeafwatchError
from leafwatch.protocol.keys import key_text
from leafwatch.protocol.release import ModelFile, Release, ReleaseRefused, fingerprint, verify
from leafwatch.protocol.update import UNFINISHED, LastRelease, UpdateReport

WITHDRAWAL = b""  # clears a retained release

# Reports are not signed. Following one only this far ahead keeps a false report from using up the numbers.
_FURTHEST_AHEAD_MS = 100 * 365 * 86_400_000

Known = tuple[bytes | None, UpdateReport | None]  # a station's retained release, and its report


class Unaffected(LeafwatchError):
    """A rollback is not about this station. The message says why."""


@dataclass(frozen=True)
class Order:
    """A release before it has a station and a number."""

    model: str
    file: ModelFile
    force: bool = False
    trial: bool = False


@dataclass(frozen=True)
class Rollback:
    """An order to undo the release of a model. With none, it only follows an earlier rollback."""

    model: str | None


def credible(number: int, now_ms: int) -> int:
    """A number from an unsigned source, or 0 if it is too far ahead to follow."""
    return number if number < now_ms + _FURTHEST_AHEAD_MS else 0


class _Standing:
    """Where a station is with the release that the broker retains for it."""

    def __init__(
        self, key: Ed25519PrivateKey, now_ms: int, retained: bytes | None, report: UpdateReport | None
    ) -> None:
        self.report = report
        try:
            self.last: Release | None = verify(retained or b"", [key_text(key.public_key())])
        except ReleaseRefused:
            self.last = None
        self.reported = credible(report.number, now_ms) if report else 0
        name = retained and fingerprint(retained)
        self.state = report.state if report and name and report.release == name else None  # None until it is taken
        rejected = bool(report and report.rejected and report.rejected.release == name)
        if self.state:
            self.pending = self.state in UNFINISHED
        else:
            self.pending = bool(self.last and self.last.number > self.reported and not rejected)
        self.in_force = self.state in ("probation", "active")

    @property
    def last_release(self) -> LastRelease | None:
        """The last release or rollback that was sent to it, whatever came of it. A trial is neither."""
        last, report = self.last, self.report
        if last and not last.trial and last.number >= self.reported:
            if last.file:
                return LastRelease(number=last.number, model=last.model)
            if report and report.last_release and report.last_release.number == last.number:
                return report.last_release
            undone = report.model if report and report.model != last.model else None
            return LastRelease(number=last.number, model=undone, rollback=True)
        if not report or not self.reported:
            return None
        if report.last_release:
            return report.last_release
        # Version 0.1.0 tells only of its newest order. A rollback leaves it with no previous model.
        if report.state in ("active", "tried") and not report.previous:
            return LastRelease(number=report.number, model=None, rollback=True)
        return None if self.hides_its_release else LastRelease(number=report.number, model=report.candidate)

    @property
    def hides_its_release(self) -> bool:
        """Whether a trial has taken the place of all word of it."""
        tried = (self.last and self.last.trial) or (self.report and self.report.state == "tried")
        return bool(tried and self.report and self.reported and not self.report.last_release)


def last_released(key: Ed25519PrivateKey, now_ms: int, stations: Iterable[Known]) -> str | None:
    """The model that a rollback with no name is about: that of the newest release to any of these stations.

    If a rollback is newer still, it is the model which that undid, so that running it again undoes nothing more.
    None if it cannot be told.
    """
    standings = [_Standing(key, now_ms, *known) for known in stations]
    orders = sorted(filter(None, (one.last_release for one in standings)), key=lambda order: -order.number)
    # A rollback that does not say what it undid is explained by its like on another station, or not at all.
    telling = next((order for order in orders if order.model or not order.rollback), None)
    if telling and orders[0].rollback and not telling.rollback:
        return None
    models = {one.report.model for one in standings if one.report and one.report.previous and one.hides_its_release}
    models |= {telling.model} if telling else set()
    return models.pop() if len(models) == 1 else None


def plan(
    order: Order | Rollback,
    station: str,
    key: Ed25519PrivateKey,
    now_ms: int,
    retained: bytes | None,
    report: UpdateReport | None,
) -> bytes:
    """Numbers come from the clock and from what was released before, so there is no counter to lose.

    Raises `ReleaseRefused` or `Unaffected`.
    """
    standing = _Standing(key, now_ms, retained, report)
    last = standing.last
    number = max(now_ms, standing.reported + 1, last.number + 1 if last else 0)
    if isinstance(order, Rollback):
        if retained and _is_being_undone(order.model, standing):
            return retained
        earlier = _earlier_model(order.model, standing)
        return Release(number=number, stations=(station,), model=earlier).sign(key) if earlier else WITHDRAWAL
    if order.trial and last and standing.pending and not last.trial:
        raise ReleaseRefused("an earlier release is still on its way, and a trial would take its place")
    wanted = Release(
        number=number, stations=(station,), model=order.model, file=order.file, force=order.force, trial=order.trial
    )
    same = last and last.model_copy(update={"number": number}) == wanted
    if retained and same and (standing.pending or standing.in_force) and standing.state != "stalled":
        return retained
    return wanted.sign(key)


def _is_being_undone(model: str | None, standing: _Standing) -> bool:
    last, order = standing.last, standing.last_release
    if not last or last.file or last.model == model or not (standing.pending or standing.in_force):
        return False
    return model is None or not order or order.model in (model, None)


def _earlier_model(model: str | None, standing: _Standing) -> str | None:
    """None if the release can only be withdrawn."""
    report, last = standing.report, standing.last
    in_use = report.model if report else None
    if model is None:
        if report and report.previous:
            raise ReleaseRefused(f"it is not clear which release to undo; to undo this one's, run: rollback {in_use}")
        raise Unaffected("it holds no earlier model")
    if last and standing.pending and not last.trial:
        if not last.file or last.model != model:
            raise Unaffected(f"model {last.model} is on its way to it")
        if in_use != model and (in_use or not standing.state):
            return in_use  # a release that has not taken effect is undone by naming the model that is still in use
    elif not report or not standing.reported or in_use != model:
        went_back = report and report.state == "rolled_back" and report.candidate == model
        how = "has rolled it back by itself" if went_back else "is not running that release"
        raise Unaffected(f"it {how}" + (f", and keeps model {in_use}" if in_use else ""))
    if not report or not report.previous:
        raise ReleaseRefused("it holds no earlier model")
    return report.previous
