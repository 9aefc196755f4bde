"""What a trial's analysis rests on. It is read from the plots' leaves, and stored only when their season is closed."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, func, select

from leafwatch import __version__
from leafwatch.core.names import class_key
from leafwatch.hub.agreement import Agreement
from leafwatch.hub.curves import Curve
from leafwatch.hub.store import summaries
from leafwatch.hub.store.blocks import list_blocks
from leafwatch.hub.store.catalogue import CAUSE_UNSURE_NAME, Catalogue
from leafwatch.hub.store.corrections import agreement_of
from leafwatch.hub.store.lineage import Lineage
from leafwatch.hub.store.sql import same_observation
from leafwatch.hub.store.summaries import LEAF
from leafwatch.hub.store.tables import observations, sightings
from leafwatch.hub.store.trials import Trial, list_plots, sharing_caution, stored_record
from leafwatch.hub.tally import Tally
from leafwatch.hub.verdicts import CAUSE_UNSURE, STILL_IN_VIEW

ANY = ""  # stands where a disease's name would, for symptoms of any cause

MeasureName = Literal["severity", "incidence"]
Series = dict[int, float]  # by day, oldest first

_ABSENT = "-"  # no class has this id


class PlotDay(BaseModel):
    judged: int
    unsure: int
    sick: int
    unnamed: int  # of the sick
    lost: int  # sick leaves that went out of view
    gauges: list[str]


class PlotRecord(BaseModel):
    block: str
    name: str
    treatment: str
    replicate: str
    left_out: bool
    days: dict[int, PlotDay]
    severity: dict[str, Series]  # by disease
    incidence: dict[str, Series]

    def series(self, measure: MeasureName, disease: str) -> Series:
        return (self.severity if measure == "severity" else self.incidence)[disease]


class TrialRecord(BaseModel):
    control: str
    diseases: list[str]  # the commonest first, and "cause unsure" last
    plots: list[PlotRecord]
    sharing: str | None = None  # a caution, if another trial has some of these plots
    # Of the plots that are not left out:
    leaves: int = 0
    reviewed: int = 0
    models: list[str] = []
    agreement: Agreement = Agreement(())  # of the gauge with people
    version: str = __version__

    @property
    def treatments(self) -> list[str]:
        """The control first."""
        return sorted(dict.fromkeys(plot.treatment for plot in self.plots), key=lambda one: one != self.control)


def record_of(connection: Connection, trial: Trial) -> TrialRecord:
    if trial.season:
        return TrialRecord.model_validate(stored_record(connection, trial.id))
    return read_record(connection, trial)


def read_record(connection: Connection, trial: Trial) -> TrialRecord:
    """From the leaves as they are now. Plots may differ in crop, so diseases are matched by name."""
    plots, blocks, catalogue = list_plots(connection, trial.id), list_blocks(connection), Catalogue(connection)
    days = range(trial.first_day or 0, (trial.last_day or STILL_IN_VIEW) + 1)
    past, dated = Lineage(connection).past, LEAF.day.between(days[0], days[-1])
    curves = {plot.block: summaries.curve_of(connection, LEAF.block == plot.block, dated) for plot in plots}
    counts, spelled = Counter[str](), dict[str, str]()
    for tally in (tally for curve in curves.values() for tally in curve.days.values()):
        for disease, count in tally.diseases.items():
            counts[spelled.setdefault(class_key(catalogue.name(disease)), catalogue.name(disease))] += count
    diseases = sorted(counts, key=lambda one: (one == CAUSE_UNSURE_NAME, -counts[one], one))
    records = []
    for plot in plots:
        curve, name = curves[plot.block], blocks[plot.block].name
        own = {spelled[class_key(catalogue.name(one))]: one for one in curve.diseases()}
        ids = {ANY: None} | {disease: own.get(disease, _ABSENT) for disease in diseases}
        records.append(
            PlotRecord(
                **plot._asdict(),
                name=name.removesuffix(f" ({past[plot.block].name})") if plot.block in past else name,
                days=_days(curve),
                severity={disease: curve.values(Tally.severity, one) for disease, one in ids.items()},
                incidence={disease: curve.values(Tally.incidence, one) for disease, one in ids.items()},
            )
        )
    kept = [plot.block for plot in plots if not plot.left_out]
    counted = LEAF.block.in_(kept), dated, LEAF.counts
    leaves, reviewed = _leaves(connection, *counted, LEAF.symptomatic.is_not(None))
    return TrialRecord(
        control=trial.control,
        diseases=diseases,
        plots=records,
        sharing=sharing_caution(connection, trial),
        leaves=leaves,
        reviewed=reviewed,
        models=_models(connection, *counted),
        agreement=agreement_of(connection, kept, days),
    )


def _days(curve: Curve) -> dict[int, PlotDay]:
    losses = curve.losses()
    return {
        day: PlotDay(
            judged=tally.judged,
            unsure=tally.unsure,
            sick=tally.sick(),
            unnamed=tally.sick(CAUSE_UNSURE),
            lost=losses.get(day, 0),
            gauges=sorted(gauge or "0.1.0" for gauge in tally.gauges),
        )
        for day, tally in curve.days.items()
    }


def _leaves(connection: Connection, *conditions: ColumnElement[bool]) -> tuple[int, int]:
    """How many there are, and how many of them a review reaches."""
    count = func.count(LEAF.leaf.distinct())
    leaves, reviewed = connection.execute(select(count, count.filter(LEAF.reviewed)).where(*conditions)).one()
    return leaves, reviewed


def _models(connection: Connection, *conditions: ColumnElement[bool]) -> list[str]:
    query = select(observations.c.model).join_from(sightings, observations, same_observation(sightings, observations))
    return sorted(filter(None, connection.scalars(query.where(*conditions).distinct())))
