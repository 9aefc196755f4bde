"""A candidate's radial profile: what rays from its centroid meet within it, at its rim and just outside.

Sums over a region cannot show that one stretch of its rim is only a vein, or that a boundary runs through it.
"""

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.gauge import superpixels as s
from leafwatch.gauge.merging import Candidates, members
from leafwatch.kernels.jit import kernel

_RAYS = 24
_STEP = 3  # pixels from the rim to where its two sides are compared
_LIGHT, _RED, _YELLOW, _GRAIN, _LEAF, _BOUNDARY, _VALLEY, _CREST = range(8)  # of `Candidates.pixels`
# What a ray gives. The first six are 255 where it leaves the frame.
_RIM, _COLOUR_STEP, _LIGHT_STEP, _GRAIN_STEP, _BARE, _UNLIKE, _CROSSED, _MOTLEY, _RIB, _RADIUS, _GAPS = range(11)
_INNER = 11  # and on: its mean light, red and yellow

_ANGLES = np.arange(_RAYS) * 2 * np.pi / _RAYS
_COSINES, _SINES = np.cos(_ANGLES), np.sin(_ANGLES)
_WAVES = np.exp(1j * np.outer(_ANGLES, np.arange(1, 8))).astype(np.complex64) / _RAYS
_NEXT, _OPPOSITE = (np.roll(np.arange(_RAYS), -by) for by in (1, _RAYS // 2))
_MIRRORED = (np.arange(0, _RAYS, 2)[:, None] - np.arange(_RAYS)) % _RAYS  # about each of twelve axes
_HALVES = np.sign(np.sin(_ANGLES[:, None] - _ANGLES[: _RAYS // 2]).round(6)).astype(np.float32) / _RAYS
_RANKS = [1, 4, 8, 12, 18, 22]


def radial_features(candidates: Candidates, among: Array) -> Array:
    """Bytes × the candidates with these numbers."""
    met = _cast(candidates.runs[among], candidates.following, candidates.regions, candidates.labels, candidates.pixels)
    ranked = np.sort(met[: _RADIUS + 1], axis=2)[..., _RANKS].transpose(0, 2, 1)
    radii, following = met[_RADIUS], met[:_RIB][..., _NEXT]
    bends = np.sort(radii[:, _NEXT[_NEXT]] + radii - 2 * radii[:, _NEXT], axis=1)
    asymmetry = np.abs(radii[:, _MIRRORED] - radii[:, None]).mean(axis=2)
    ribs = np.minimum(met[_RIB], met[_RIB][:, _OPPOSITE])
    halves = np.abs(met[_INNER:] @ _HALVES)
    stretches = np.maximum(np.maximum(met[:_RIB], following), following[..., _NEXT])[[_RIM, _COLOUR_STEP, _UNLIKE]]
    features = [
        ranked.reshape(len(ranked) * len(_RANKS), -1),
        16 * np.abs(radii @ _WAVES).T,
        128 + bends[:, [0, 2, -3, -1]].T,
        6 * np.array([np.abs(bends).mean(axis=1), asymmetry[:, 0], asymmetry[:, 6], asymmetry.min(axis=1)]),
        [ribs[:, [-1, 0, 1]].max(axis=1), ribs.max(axis=1), met[_GAPS].mean(axis=1)],
        [128 + 3 * (ribs[:, [-1, 0, 1]].max(axis=1) - met[_RIB].mean(axis=1))],
        16 * halves[..., 0],
        16 * halves.max(axis=2),
        stretches.min(axis=2),  # the weakest stretch of three rays
    ]
    return np.concatenate(features).clip(0, 255).astype(np.uint8)


@kernel(inline="always")
def _colour_distance(one: Array, light: float, red: float, yellow: float) -> float:
    return 2 * abs(one[_LIGHT] - light) + 3 * abs(one[_RED] - red) + 2 * abs(one[_YELLOW] - yellow)


@kernel
def _cast(runs: Array, following: Array, regions: Array, labels: Array, pixels: Array) -> Floats:
    """What × candidates × rays. They spread evenly over the candidate's ellipse, starting along its main axis."""
    height, width = labels.shape
    met, sums = np.zeros((_INNER + 3, len(runs), _RAYS), np.float32), np.empty(s.YELLOW + 1)
    room, stamps = np.empty(len(regions), np.int32), np.full(len(regions), -1, np.int32)
    for at in range(len(runs)):
        sums[:] = 0
        for member in members(runs[at], following, room):
            stamps[member] = at
            for column in range(len(sums)):
                sums[column] += regions[member, column]
        x, y, angle, major, minor = s.ellipse(sums)
        light, red, yellow = sums[s.LIGHT] / sums[s.AREA], sums[s.RED] / sums[s.AREA], sums[s.YELLOW] / sums[s.AREA]
        cos, sin = np.cos(angle), np.sin(angle)
        for ray in range(_RAYS):
            along, across = 2 * major * _COSINES[ray], 2 * minor * _SINES[ray]
            reach = np.sqrt(along * along + across * across)
            dx, dy = (along * cos - across * sin) / reach, (along * sin + across * cos) / reach
            step = last = within = 0
            while step < last + 0.5 * reach + _STEP:
                u, v = x + 0.5 + step * dx, y + 0.5 + step * dy
                if not (0 <= u < width and 0 <= v < height):
                    break
                if stamps[labels[int(v), int(u)]] == at:
                    last, within = step, within + 1
                step += 1
            met[_RADIUS, at, ray], met[_GAPS, at, ray] = 128 * (last + 0.5) / reach, 255 - 255 * within / (last + 1)

            inner, rim = max(last - _STEP, 0), 0
            crossed = valleys = crests = lights = reds = yellows = 0
            for t in range(min(last + _STEP, step)):
                pixel = pixels[int(y + 0.5 + t * dy), int(x + 0.5 + t * dx)]
                if t <= inner:
                    crossed = max(crossed, pixel[_BOUNDARY])
                    valleys, crests = valleys + pixel[_VALLEY], crests + pixel[_CREST]
                    lights, reds, yellows = lights + pixel[_LIGHT], reds + pixel[_RED], yellows + pixel[_YELLOW]
                else:
                    rim = max(rim, pixel[_BOUNDARY])
            count = inner + 1
            met[_CROSSED, at, ray], met[_RIB, at, ray] = crossed, max(valleys, crests) / count
            met[_INNER, at, ray], met[_INNER + 1, at, ray] = lights / count, reds / count
            met[_INNER + 2, at, ray] = yellows / count
            inside = pixels[int(y + 0.5 + inner * dy), int(x + 0.5 + inner * dx)]
            met[_MOTLEY, at, ray] = _colour_distance(inside, light, red, yellow)
            if last + _STEP >= step:
                met[:_CROSSED, at, ray] = 255
                continue
            outer = min(last + _STEP + 1, step - 1)
            outside = pixels[int(y + 0.5 + outer * dy), int(x + 0.5 + outer * dx)]
            own_light, own_red, own_yellow = 1.0 * inside[_LIGHT], 1.0 * inside[_RED], 1.0 * inside[_YELLOW]
            met[_RIM, at, ray], met[_BARE, at, ray] = rim, 255 - outside[_LEAF]
            met[_COLOUR_STEP, at, ray] = _colour_distance(outside, own_light, own_red, own_yellow)
            met[_UNLIKE, at, ray] = _colour_distance(outside, light, red, yellow)
            met[_LIGHT_STEP, at, ray] = 128 + 1.5 * (own_light - outside[_LIGHT])
            met[_GRAIN_STEP, at, ray] = 128.0 + inside[_GRAIN] - outside[_GRAIN]
    return met
