"""A trial whose season is closed, and an open one on the same plots."""

from leafwatch.imaging.photos import encode_jpeg
from leafwatch.simulation.leaves import draw_card
from tests.support.trials import PLOTS, draw_label, lay_on, sheet, taken_at
from tools.freezing.farm import CROP, days_ago
from tools.freezing.models import drawn, jpeg_of

_CLOSED, _OPEN, _SEASON = "Rust, first year", "Rust, second year", "Wet season"
_RENAMED, _EVENT = "Plot by the gate", "Bordeaux mixture, 1%"


def _add_trial(farm, name, plots):
    files = {"file": ("plots.csv", sheet({plot: PLOTS[plot] for plot in plots}).encode())}
    return farm.submit("/trials", name=name, control="Untreated", files=files)


def _scout(farm, plot, ago):
    """One leaf, and a week later a worse one."""
    files = []
    for days, part in ((ago, 0.5), (ago - 7, 1)):
        jpeg = jpeg_of("rust", 10 * days + int(plot[1]), 4 + PLOTS[plot][2] * part, (280, 210))
        files.append(("photos", (f"{plot}-{days}.jpg", taken_at(jpeg, f"{days_ago(days):%Y:%m:%d} 09:30:00"))))
    farm.submit(f"/block/{farm.block(plot)}/describe", name=plot, crop=CROP)
    return farm.submit("/scout", block=plot, model=farm.released, keep="yes", files=files)


def _keep_label(farm, block, name):
    """A leaf beside the label that was printed for that block, which now stands for the one with this name."""
    photo = lay_on(draw_card((640, 640)), drawn("rust", 300 + len(name), 12).bgr, 120, 30)
    (farm.folder / "labels").mkdir(exist_ok=True)
    (farm.folder / f"labels/{name}.jpg").write_bytes(encode_jpeg(lay_on(photo, draw_label(block), 120, 400), 80))


def close_a_season(farm):
    """A leaf is corrected afterwards, so that the kept result is not what the leaves would now give."""
    plots = list(PLOTS)[:4]
    trial, visits = _add_trial(farm, _CLOSED, plots), [_scout(farm, plot, 45) for plot in plots]
    blocks = list(map(farm.block, plots))
    _keep_label(farm, blocks[0], _RENAMED)
    farm.submit("/seasons", name=_SEASON, day=days_ago(30), block=blocks)
    farm.submit(f"/correct?reading=_scout:{visits[0].rpartition('/')[2]}:1/0", action="type", percent="40")
    farm.shows(trial, _CLOSED, _SEASON, "Copper")
    farm.shows("/seasons", _SEASON, f"p1 ({_SEASON})")


def begin_the_next(farm):
    trial = _add_trial(farm, _OPEN, PLOTS)
    for plot in list(PLOTS)[:5]:
        _scout(farm, plot, 10)
    farm.submit(f"{trial}/describe", name=_OPEN, control="Untreated", first_day=days_ago(20), last_day=days_ago(-60))
    farm.submit(f"{trial}/event", kind="spray", treatment="Copper", day=days_ago(8), text=_EVENT)
    farm.submit(f"{trial}/leave-out", out=farm.block("p5"))
    farm.submit(f"/block/{farm.block('p1')}/describe", name=_RENAMED, crop=CROP)
    _keep_label(farm, merged := farm.block("p6"), "p4")
    farm.submit(f"/block/{merged}/merge", into="p4")
    farm.facts["hub"]["old_sheet"] = {"trial": trial, "text": sheet({plot: PLOTS[plot] for plot in list(PLOTS)[:5]})}
    for page in (trial, f"{trial}/report.html"):
        farm.shows(page, _OPEN, _RENAMED, _EVENT, "p5")
