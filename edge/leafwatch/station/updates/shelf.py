"""What a station keeps about updates: its models, and one record that says which is in use."""

from contextlib import suppress
from pathlib import Path

from leafwatch.core.errors import LeafwatchError, ModelError
from leafwatch.core.files import remove_drafts, sync_folder, write_atomically
from leafwatch.inference import Model, load_model
from leafwatch.protocol.message import Message, MessageError
from leafwatch.protocol.release import ModelId, Release
from leafwatch.protocol.update import Trial, UpdateState

# The second copy keeps the highest release number if a card damages the first.
_COPIES = ("record.json", "record-copy.json")


class UpdateRecord(Message):
    max_bytes = 2 * Release.max_bytes

    release: Release | None = None  # the newest that was admitted
    fingerprint: str | None = None
    state: UpdateState = "none"
    reason: str | None = None
    trial: Trial | None = None
    active: ModelId | None = None  # None: the model of the settings file
    previous: ModelId | None = None
    crop: str | None = None  # of the last model that named one
    probation: int = 0  # photos that the active model has yet to get through
    strikes: int = 0  # diagnoses by it that were begun and never finished
    tests: int = 0  # the same, for tests of the release's model
    failed: tuple[ModelId, ...] = ()


class Shelf:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "updates"
        self.damaged = False
        self.record = self._read()

    def change(self, **changes: object) -> None:
        """All of the change is on the disk when this returns, or none of it. Raises `OSError`."""
        record = self.record.model_copy(update=changes)
        self._write(_COPIES[0], record.encode())
        self.record = record
        with suppress(OSError):
            self._write(_COPIES[1], record.encode())

    def put(self, model_id: str, packed: bytes) -> None:
        self._write(f"{model_id}.lwm", packed)

    def load(self, model_id: str) -> Model:
        model = load_model(self.folder / f"{model_id}.lwm")
        if model.id != model_id:
            raise ModelError(f"the file of model {model_id} holds another model")
        return model

    def tidy(self) -> None:
        remove_drafts(self.folder)
        for path in self.folder.glob("*.lwm"):
            if path.stem not in (self.record.active, self.record.previous):
                path.unlink()

    def _write(self, name: str, content: bytes) -> None:
        if not self.folder.exists():
            self.folder.mkdir()
            sync_folder(self.folder.parent)
        write_atomically(self.folder / name, content)

    def _read(self) -> UpdateRecord:
        for name in _COPIES:
            try:
                return UpdateRecord.decode((self.folder / name).read_bytes())
            except FileNotFoundError:
                continue
            except (OSError, MessageError) as error:
                if "newer Leafwatch" in str(error):
                    raise LeafwatchError(f"{self.folder / name}: {error}") from None
                self.damaged = True
        return UpdateRecord()
