"""The model store: each model as the bytes that it came in, and one record that says which is in use."""

from contextlib import suppress
from pathlib import Path

from leafwatch.core.errors import ModelError
from leafwatch.core.files import remove_drafts, sync_folder, write_atomically
from leafwatch.inference import Model, load_model
from leafwatch.protocol.message import MessageError, MessageTooNew
from leafwatch.station.updates.states import UpdateRecord

# The second copy keeps the highest release number if a card damages the first.
_COPIES = ("record.json", "record-copy.json")


class ModelStore:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "updates"
        self.damaged = False
        self.record = self._read()

    def save(self, record: UpdateRecord) -> None:
        """All of it is on the disk when this returns, or none of it. Raises `OSError`."""
        self._write(_COPIES[0], record.encode())
        self.record = record
        with suppress(OSError):
            self._write(_COPIES[1], record.encode())

    def save_if_possible(self, record: UpdateRecord) -> None:
        """A full disk must not stop a diagnosis, nor keep a bad model in use."""
        with suppress(OSError):
            self.save(record)
        self.record = record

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
            if path.stem not in self.record.kept_models:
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
            except MessageTooNew as error:
                raise MessageTooNew(f"{self.folder / name}: {error}") from None
            except (OSError, MessageError):
                self.damaged = True
        return UpdateRecord()
