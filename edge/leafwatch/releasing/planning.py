"""Which signed message a station should get, given what it and the broker already have. No I/O."""

from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from leafwatch.protocol.release import ModelFile, Release, ReleaseRefused, fingerprint, verify
from leafwatch.protocol.update import UNFINISHED, UpdateReport

# Reports are not signed. Following one only this far ahead keeps a false report from using up the numbers.
_FURTHEST_AHEAD_MS = 100 * 365 * 86_400_000


@dataclass(frozen=True)
class Order:
    """A release before it has a station and a number. Without a `model`, it is a rollback."""

    model: str | None = None
    file: ModelFile | None = None
    force: bool = False
    trial: bool = False


def plan(
    order: Order, station: str, key: Ed25519PrivateKey, now_ms: int, retained: bytes | None, report: UpdateReport | None
) -> bytes:
    """Numbers come from the clock and from what was released before, so there is no counter to lose."""
    try:
        last = verify(retained or b"", [key.public_key()])
    except ReleaseRefused:
        last = None
    reported = report.number if report and report.number < now_ms + _FURTHEST_AHEAD_MS else 0
    taken = bool(retained and report and report.release == fingerprint(retained))
    rejected = bool(retained and report and report.rejected and report.rejected.release == fingerprint(retained))
    if taken and report:
        pending, in_force = report.state in UNFINISHED, report.state in ("probation", "active")
    else:
        pending, in_force = bool(last and last.number > reported and not rejected), False

    model = order.model
    if model is None:
        if last and retained and not last.file and (pending or in_force):
            return retained
        model = _earlier_model(report, last if pending else None)
    elif order.trial and last and pending and not last.trial:
        raise ReleaseRefused("an earlier release is still on its way, and a trial would take its place")

    number = max(now_ms, reported + 1, last.number + 1 if last else 0)
    wanted = Release(
        number=number, stations=(station,), model=model, file=order.file, force=order.force, trial=order.trial
    )
    if last and retained and last.model_copy(update={"number": number}) == wanted:
        stalled = taken and report is not None and report.state == "stalled"
        if (pending or in_force) and not stalled:
            return retained
    return wanted.sign(key)


def _earlier_model(report: UpdateReport | None, on_its_way: Release | None) -> str:
    if report is None:
        raise ReleaseRefused("it has not reported its models to this broker")
    # A release that has not taken effect yet is undone by naming the model that is still in use.
    earlier = report.model if on_its_way and not on_its_way.trial else report.previous
    if earlier is None:
        raise ReleaseRefused("it holds no earlier model")
    return earlier
