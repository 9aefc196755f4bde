"""Which class a name stands for, in each block's crop."""

from collections.abc import Container, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, select

from leafwatch.core.names import class_key
from leafwatch.hub.store.sql import fetch, new_id, select_fields
from leafwatch.hub.store.tables import classes, spellings
from leafwatch.hub.verdicts import CAUSE_UNSURE

CAUSE_UNSURE_NAME = "cause unsure"
HEALTHY_NAME = "healthy"

_key = lru_cache(maxsize=4096)(class_key)


class Class(NamedTuple):
    id: str
    crop: str
    name: str
    diseased: bool


def sounds_healthy(name: str) -> bool:
    return _key(name).rpartition(" ")[2] == HEALTHY_NAME


class Catalogue:
    """The classes, as one transaction sees them. Only `learn` writes."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.classes = {one.id: one for one in fetch(connection, Class, select_fields(Class, classes))}
        self._ids = {(row.crop, row.key): row.class_id for row in connection.execute(select(spellings))}

    @cached_property
    def version(self) -> int:
        """It differs when a name does. Ask only once there is nothing more to `learn`."""
        return hash(tuple(self.classes.values()))

    def find(self, crop: str, name: str) -> Class | None:
        return self.classes.get(self._ids.get((crop, _key(name)), ""))

    def learn(self, crop: str, name: str, *, diseased: bool) -> Class:
        """The class of that name, which is added to the crop if it is new."""
        if not (found := self.find(crop, name)):
            found = Class(new_id(), crop, name, diseased)
            self._connection.execute(classes.insert().values(found._asdict()))
            self._connection.execute(spellings.insert().values(crop=crop, key=_key(name), name=name, class_id=found.id))
            self.classes[found.id], self._ids[crop, _key(name)] = found, found.id
        return found

    def learn_model(self, crop: str, names: Iterable[str], healthy: Container[str | None]) -> None:
        for name in names:
            self.learn(crop, name, diseased=name not in healthy and not sounds_healthy(name))

    def ids(self, crop: str, diseases: Iterable[str]) -> tuple[str, ...]:
        """Each class once. Diseases of stored readings and reviews were learnt when they were counted."""
        return tuple(dict.fromkeys(found.id for name in diseases if (found := self.find(crop, name))))

    def name(self, class_id: str) -> str:
        if class_id == CAUSE_UNSURE:
            return CAUSE_UNSURE_NAME
        return self.classes[class_id].name if class_id in self.classes else "a removed class"

    def names(self, class_ids: Iterable[str]) -> list[str]:
        return [self.name(one) for one in class_ids]

    def present_name(self, crop: str, name: str) -> str:
        """What a model's or a review's name is now called."""
        return found.name if (found := self.find(crop, name)) else name

    def of_crop(self, crop: str) -> list[Class]:
        """The healthy ones first."""
        found = (one for one in self.classes.values() if one.crop == crop)
        return sorted(found, key=lambda one: (one.diseased, _key(one.name)))
