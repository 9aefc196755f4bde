"""What people do at the dashboard: teach a model, correct severities, re-score, and see to alerts."""

import io
import zipfile

from leafwatch.hub.painting import Paint, Painting
from tests.support.broker import wait_until
from tests.support.phone import Phone
from tools.freezing import north, ridge
from tools.freezing.farm import CROP
from tools.freezing.models import CONDITIONS, jpeg_of

_UPLOAD, _RENAMED_CLASS, _ADDRESS = "nursery.zip", "Cercospora", "Farm office"


def _labelled_set():
    rows, content = ["path,label,group"], io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for condition in CONDITIONS:
            for number in range(400, 407):
                archive.writestr(name := f"{condition}-{number}.jpg", jpeg_of(condition, number, number - 390))
                rows.append(f"{name},{condition},{condition} {number}")
        archive.writestr("labels.csv", "\n".join([*rows, "lost.jpg,rust,"]))
    return content.getvalue()


def start_training(farm):
    """A first go is cancelled. The second runs while the rest is done."""
    upload = farm.submit("/models/upload", to=CROP, files=[("photos", (_UPLOAD, _labelled_set()))])
    farm.submit("/models/train", crop=CROP)
    farm.submit("/models/train", crop=CROP, cancel=farm.value("SELECT id FROM jobs"))
    farm.submit("/models/train", crop=CROP)
    farm.shows(upload, _UPLOAD, "lost.jpg", "rust-400.jpg", _RENAMED_CLASS)


def finish_training(farm):
    """The class gets its new name afterwards, so the model, its record and the labels have the old one."""
    fault = farm.value("SELECT fault FROM jobs WHERE kind = 'training' AND state IN ('done', 'failed')")
    assert not fault, fault
    farm.trained = farm.value("SELECT model FROM trainings")
    spot = farm.value(f"SELECT id FROM classes WHERE crop = '{CROP}' AND name = 'leaf spot'")
    farm.submit(f"/classes/{spot}", name=_RENAMED_CLASS)
    name = farm.value(f"SELECT name FROM models WHERE id = '{farm.trained}'")
    farm.shows(f"/models?crop={CROP}", name, _UPLOAD)
    farm.shows(f"/models/{farm.trained}", name, _RENAMED_CLASS)
    farm.shows("/classes", _RENAMED_CLASS, "leaf spot", "mildew")


def correct_severities(farm):
    page = f"/correct?reading={farm.confirmed.id}/0"
    form = {name: farm.found(rf'name="{name}" value="(.*?)"', page) for name in ("frame", "width", "runs")}
    painting = Painting.from_runs(**form)
    half = painting.pixels[:, : painting.pixels.shape[1] // 2]
    half[half == Paint.SOUND] = Paint.LESION
    farm.submit(page, action="paint", **form | {"runs": painting.runs()})
    tray = farm.heard.json(f"leafwatch/{ridge.STATION}/observation")[-1]["id"]
    farm.submit(f"/correct?reading={tray}/1", action="type", percent="17,25")
    farm.submit(f"/correct?reading={tray}/2", action="strike")
    farm.shows(f"/correct?reading={tray}/1", "17.25")


def _start_rescore(farm, blocks):
    query = "&".join(f"block={farm.block(name)}" for name in blocks)
    return farm.submit(f"/rescore?{query}", model=farm.trained)


def rescore(farm):
    """One is shown. The other waits for a station that is away, and is stopped."""
    shown = _start_rescore(farm, ["p2", "p3"])
    farm.value("SELECT id FROM rescores WHERE state = 'finished'")
    (farm.folder / "exports").mkdir()
    (farm.folder / "exports/first-results.csv").write_bytes(farm.user.get("/export/observations.csv").content)
    farm.submit(shown, action="show")
    stopped = _start_rescore(farm, [north.BLOCK, north.SOUTH_BLOCK])
    waiting = f"SELECT 1 FROM rescore_photos WHERE outcome = 'waiting' AND station != '{north.SOUTH}'"
    wait_until(lambda: not farm.hub.query(waiting), pause=0.1)
    farm.submit(stopped, action="cancel")
    farm.facts["hub"]["rescores"] = {"shown": shown, "stopped": stopped}
    farm.shows(shown, "p2", "p3")
    farm.shows(stopped, north.BLOCK, north.SOUTH_BLOCK)


def tend_alerts(farm):
    """One is closed and one acknowledged. The rest stay owed to an address whose service is out of order."""

    def outbreaks(block):
        return [one["id"] for one in farm.api("alerts") if (one["kind"], one["subject"]) == ("outbreak", block)]

    wait_until(lambda: len(outbreaks(north.BLOCK)) >= 2)
    farm.submit("/alerts/acknowledge", alert=outbreaks(north.BLOCK)[0])
    farm.submit("/alerts/close", alert=outbreaks(north.SOUTH_BLOCK)[0])
    phone = farm.stack.enter_context(Phone())
    farm.stack.callback(phone.shutdown)
    phone.takes = lambda _: False
    farm.facts["hub"]["address"] = address = f"json://127.0.0.1:{phone.server_port}"
    farm.submit("/alerts/targets", url=address, name=_ADDRESS)
    farm.value("SELECT failed FROM targets WHERE failed")
    farm.shows("/alerts", _ADDRESS)
