"""Plots for the comparison's report."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leafwatch.training.comparing.standings import Standing
from leafwatch.training.comparing.studies import Study
from leafwatch.training.pages import data_url

_COLOURS = ("#2e7d4a", "#d9822b", "#3b6fb0", "#8a8f8b")
# The browser sets the text, so that class names in any script show; and a $ in one is no formula.
_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def plot_standings(standings: Sequence[Standing]) -> str:
    with rc_context(_STYLE):
        axes = _axes(0.45 * len(standings) + 0.9)
        values = np.array([100 * (one.accuracy.value or 0) for one in standings])
        spans = np.abs(100 * np.array([one.accuracy.interval for one in standings]).T - values)
        axes.barh([one.method.name for one in standings], values, 0.6, xerr=spans, color=_COLOURS[0], capsize=3)
        axes.set(xlim=(0, 100), xlabel="Top class right, %, with its 95% interval")
        axes.invert_yaxis()
        return _picture(axes)


def plot_study(study: Study) -> str:
    with rc_context(_STYLE):
        axes, places = _axes(3.2), np.arange(len(study.rows))
        series, width = np.array(list(study.rows.values()), float).T, 0.8 / len(study.columns)
        for number, (name, values) in enumerate(zip(study.columns, series, strict=True)):
            if study.ordered:
                axes.plot(places, values, "o-", label=name, color=_COLOURS[number])
            else:
                axes.bar(places - 0.4 + (number + 0.5) * width, values, width, label=name, color=_COLOURS[number])
        slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, study.rows)) > 55 else {}
        axes.set_xticks(places, list(study.rows), **slant)
        axes.set(ylim=(0, 100), ylabel="%", xlabel=study.heading)
        axes.legend(frameon=False, ncols=4, loc="lower left", bbox_to_anchor=(0, 1))
        return _picture(axes)


def _axes(height: float) -> Axes:
    return Figure((8.5, height), layout="constrained").subplots()


def _picture(axes: Axes) -> str:
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about letters that its own font lacks
        axes.get_figure(root=True).savefig(content, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return data_url(content.getvalue(), "svg+xml")
