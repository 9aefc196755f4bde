"""Synthetic scenes, and real photos as another camera would have taken them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import cv2
import grounds
import numpy as np
import props
from canvas import Canvas
from cutouts import Cutout, cut_out, kill, vary
from damage import infect
from photos import CARD, FIELD, UNKNOWN, Picture, numbers_in
from surfaces import glare
from textures import Random, blur, hsv, log_uniform, mix, noise, shaded

from leafwatch.core.workers import map_in_threads

_VARIANTS = 4000
_THUMBNAIL = 28


class Studio:
    def __init__(self, photos: list[Picture], variants: int = _VARIANTS) -> None:
        self.photos, by_source = defaultdict(list), defaultdict(list)
        for photo, cutouts in zip(photos, map_in_threads(lambda one: list(cut_out(one)), photos), strict=True):
            self.photos[photo.source] += [photo] * (
                3 if photo.healthy and photo.source == "citrus" else 1
            )  # they are few
            for cutout in cutouts:
                by_source[cutout.source] += [cutout] * (3 if cutout.healthy else 1)
        pools = [pool for pool in by_source.values() if pool]

        def variant(seed: int) -> Cutout:
            random = np.random.default_rng(seed)
            return vary(_pick(random, _pick(random, pools)), random)

        self.cutouts = list(map_in_threads(variant, range(variants)))
        foliage = [photo.bgr for photo in photos if photo.source in FIELD and (photo.leaves > 0).mean() > 0.7]
        self._thumbnails = np.array(
            [cv2.resize(bgr, (_THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA) for bgr in foliage]
        )
        self._patches = [patch for photo in self.photos["bean"] for patch in grounds.bare_patches(photo)]
        self._picked = [leaf for leaf in self.cutouts if not leaf.outdoors]
        self._greens = np.log([leaf.green for leaf in self.cutouts])
        self._shapes = np.array([leaf.shape for leaf in self.cutouts])
        self._damaged = np.array([leaf.damaged for leaf in self.cutouts])

    def shoot(self, seed: int, kinds: dict[str, float], area: int) -> Picture:
        """A picture of one of these kinds, by their weights, of about `area` pixels."""
        random = np.random.default_rng(seed)
        kind = random.choice(list(kinds), p=np.divide(list(kinds.values()), sum(kinds.values())))
        aspect = random.choice([1, 4 / 3, 16 / 9, 2, log_uniform(random, 1, 6)], p=(0.35, 0.35, 0.12, 0.1, 0.08))
        shape = int(np.sqrt(area / aspect)), int(np.sqrt(area * aspect))
        if kind in self.photos:
            picture = _reframe(_pick(random, self.photos[kind]), random, area)
            if random.random() < 0.5:
                picture = _epidemic(picture, random)
        else:
            picture = replace(getattr(self, kind)(random, shape).picture(), source=kind)
        return _develop(_flip(picture, random) if kind != "scenery" else picture, random)

    def species(self, random: Random, shape: str | None = None) -> Callable:
        """Gives leaves of one shape and colour, with the gains that make them so."""
        first = self.cutouts[random.choice(np.flatnonzero((self._shapes == shape) | (shape is None)))]
        distances = np.abs(self._greens - np.log(first.green)).sum(axis=1) + 9 * (self._shapes != first.shape)
        distances += random.choice([0, 0.6, 2]) * self._damaged
        alike, spread = np.argsort(distances)[:30], random.uniform(0.03, 0.25)

        def another() -> tuple[Cutout, np.ndarray]:
            leaf = self.cutouts[random.choice(alike)]
            return leaf, (first.green / leaf.green) ** 0.7 * np.exp(
                random.normal(0, spread) + random.normal(0, 0.025, 3)
            )

        return another

    def single(self, random: Random, shape: tuple[int, int]) -> Canvas:
        """One leaf on a card, from afar or so close that the frame cuts it."""
        canvas, leaf = self._table(random, shape), _pick(random, self._picked)
        leaf = kill(leaf, random) if random.random() < 0.05 else leaf
        angle = random.uniform(0, np.pi) if shape[1] < 1.5 * shape[0] else random.normal(0, 0.12 * shape[0] / shape[1])
        spans = np.abs([[np.cos(angle), np.sin(angle)], [np.sin(angle), np.cos(angle)]]) @ (
            1,
            0.6 * np.divide(*leaf.mask.shape),
        )
        zoom = random.choice(
            [random.uniform(0.3, 0.75), random.uniform(0.75, 1.1), log_uniform(random, 1.1, 3)], p=(0.4, 0.45, 0.15)
        )
        canvas.lay(leaf, canvas.anywhere(0.42), zoom * min(shape[::-1] / spans), angle)
        if random.random() < 0.05:  # another lies across it
            length = canvas.side * random.uniform(0.35, 0.8)
            canvas.lay(_pick(random, self._picked), canvas.anywhere(0.3), length, random.uniform(0, 7))
        return self._reach_in(canvas)

    def tray(self, random: Random, shape: tuple[int, int]) -> Canvas:
        canvas, another = self._table(random, shape), self.species(random)
        dead, columns, fill = (
            random.choice([0, 0, 0.3, 1]),
            int(log_uniform(random, 1.5, 9)),
            random.uniform(0.65, 1.08),
        )
        length = min(shape[1] / columns * fill, 0.7 * shape[1])
        angle, mixed = random.choice([0, np.nan]), random.random() < 0.4
        spacing = 1 if np.isnan(angle) else max(np.divide(*another()[0].mask.shape), 0.25)
        rows = int(np.clip(shape[0] * fill / (length * spacing), 1, 12))
        for cell in np.ndindex(columns, rows):
            leaf, gains = (_pick(random, self._picked), 1) if mixed else another()
            if random.random() < dead:
                leaf, gains = kill(leaf, random), 1
            at = (np.add(cell, 0.5) + random.normal(0, 0.05, 2)) / (columns, rows) * shape[::-1]
            turn = random.uniform(0, 7) if np.isnan(angle) else random.normal(0, 0.12)
            if random.random() < 0.93:
                canvas.lay(
                    leaf,
                    at,
                    length * random.uniform(0.75, 1) * min(1, 1.2 * spacing / np.divide(*leaf.mask.shape)),
                    turn,
                    gains,
                )
        return canvas

    def rosettes(self, random: Random, shape: tuple[int, int]) -> Canvas:
        """Small plants from above, or leaves of three leaflets."""
        compound = random.random() < 0.3
        another = self.species(random, "own" if compound else random.choice(["stalked", "stalked", "oval"]))
        canvas, light = (
            self._table(random, shape),
            random.choice([1, random.uniform(0.25, 0.8), random.uniform(0.25, 0.6)]),
        )
        for plant in range(random.choice([1, 1, 2, 4])):
            centre, angle = canvas.anywhere(0.1 if plant else 0.35), random.uniform(0, 7)
            longest, count = canvas.side * log_uniform(random, 0.1, 0.5), 3 if compound else random.integers(2, 8)
            shrinking = np.linspace(1, 1 if compound else random.uniform(0.25, 0.7), count)
            if not compound and random.random() < 0.8:
                props.pot(canvas, centre + random.normal(0, 0.08 * longest, 2), longest * log_uniform(random, 0.25, 1))
            leaf, gains = another()
            for length in longest * shrinking * random.uniform(0.8, 1.1, count):
                angle += random.normal(1.6 if compound else 2.4, 0.25)
                leaf, gains = (leaf, gains) if compound else another()
                canvas.lay(
                    leaf, centre + 0.5 * length * np.array([np.cos(angle), np.sin(angle)]), length, angle, gains * light
                )
        return canvas

    def canopy(self, random: Random, shape: tuple[int, int]) -> Canvas:
        canvas, another = Canvas(random, self._earth(random, shape) * random.uniform(0.1, 1)), self.species(random)
        canvas.shadow = max(canvas.shadow, 0.15)
        length = canvas.side * log_uniform(random, 0.25, 0.8)
        for depth, count in enumerate(
            (random.integers(15, 35), int(random.uniform(0.5, 2) * (canvas.side / length) ** 2))
        ):
            for _ in range(min(count, 35)):
                leaf, gains = another()
                canvas.lay(leaf, canvas.anywhere(-0.05), length * random.uniform(0.5, 1.1), random.uniform(0, 7), gains)
            for _ in range(random.integers(3)):
                props.twig(canvas)
            if not depth or random.random() < 0.3:
                canvas.recede(canvas.side * log_uniform(random, 0.003, 0.02), random.uniform(0.5, 1))
        for _ in range(random.integers(1, 4)):
            leaf, gains = another()
            canvas.lay(
                leaf, canvas.anywhere(0.25), length * random.uniform(0.9, 1.4), random.uniform(0, 7), 1.1 * gains
            )
        return self._reach_in(canvas.exposed())

    def cereal(self, random: Random, shape: tuple[int, int]) -> Canvas:
        """Long blades over the soil. Most run out of the frame."""
        canvas, another = Canvas(random, self._earth(random, shape)), self.species(random, "grass")
        length, lean = canvas.side * log_uniform(random, 0.9, 2.6), random.choice([0, random.uniform(0, 7)])
        for depth, count in enumerate((random.choice([0, 4, 12]), random.integers(1, 5))):
            for _ in range(count):
                (leaf, gains), at = another(), canvas.anywhere(0.25 * depth)
                canvas.lay(leaf, at, length * random.uniform(0.5 + 0.3 * depth, 1.1), random.normal(lean, 0.5), gains)
            if not depth:
                canvas.recede(random.uniform(0.7, 4), random.uniform(0.7, 1))
        return self._reach_in(canvas.exposed())

    def held_up(self, random: Random, shape: tuple[int, int]) -> Canvas:
        """A leaf in front of a real field, or on one of its leaves."""
        canvas = Canvas.over(random, _flip(_pick(random, self.photos[random.choice(FIELD)]), random), shape)
        if random.random() < 0.35:
            canvas.recede(random.uniform(1, 3), random.uniform(0.8, 1))
        for _ in range(random.choice([1, 1, 1, 2])):
            length = canvas.side * random.uniform(0.4, 1)
            canvas.lay(_pick(random, self.cutouts), canvas.anywhere(0.33), length, random.uniform(0, 7))
        return self._reach_in(canvas)

    def portrait(self, random: Random, shape: tuple[int, int]) -> Canvas:
        """One leaf of a plant fills the frame, with the soil and a few of its fellows behind it."""
        canvas = Canvas(random, self._earth(random, shape))
        another, length = self.species(random, random.choice(["lobed", "lobed", "own", "oval"])), min(shape)
        for _ in range(random.integers(6)):
            leaf, gains = another()
            canvas.lay(leaf, canvas.anywhere(-0.1), length * random.uniform(0.4, 1), random.uniform(0, 7), gains)
        if random.random() < 0.6:
            canvas.recede(random.uniform(1, 5), random.uniform(0.6, 1))
        props.twig(canvas)
        leaf, gains = another()
        canvas.lay(leaf, canvas.anywhere(0.44), length * random.uniform(0.75, 1.15), random.uniform(0, 7), gains)
        return canvas.exposed()

    def clutter(self, random: Random, shape: tuple[int, int]) -> Canvas:
        canvas = self._table(random, shape) if random.random() < 0.6 else Canvas(random, self._earth(random, shape))
        for _ in range(random.integers(4)):
            _pick(random, props.BENEATH)(canvas)
        return self._reach_in(canvas)

    def scenery(self, random: Random, shape: tuple[int, int]) -> Canvas:
        canvas = Canvas(random, np.zeros((*shape, 3)))
        props.scenery(canvas, lambda: self._mosaic(random, shape), lambda: self._earth(random, shape))
        for _ in range(random.integers(3)):
            _pick(random, (props.twig, props.label, props.round_things))(canvas)
        return canvas

    def _mosaic(self, random: Random, shape: tuple[int, int]) -> np.ndarray:
        """Foliage from so far that no leaf can be made out."""
        side = int(log_uniform(random, 6, 28))
        tiles = self._thumbnails[
            random.integers(len(self._thumbnails), size=(shape[0] // side + 1, shape[1] // side + 1))
        ]
        whole = tiles.transpose(0, 2, 1, 3, 4).reshape(len(tiles) * _THUMBNAIL, -1, 3)
        stretched = whole[:, : int(whole.shape[1] * random.choice([1, 1, 0.3]))]
        mosaic = cv2.resize(stretched, shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
        return shaded(mosaic, np.exp(random.uniform(0, 0.45) * noise(random, shape, random.uniform(15, 80), 3, 0.8)))

    def _earth(self, random: Random, shape: tuple[int, int]) -> np.ndarray:
        if self._patches and random.random() < 0.6:
            return grounds.littered(random, grounds.quilt(random, shape, _pick(random, self._patches)))
        return grounds.littered(random, grounds.rough_ground(random, shape))

    def _table(self, random: Random, shape: tuple[int, int]) -> Canvas:
        ground = random.choice([grounds.card, grounds.rough_ground, self._earth], p=(0.8, 0.13, 0.07))
        canvas = Canvas(random, ground(random, shape))
        if random.random() < 0.2:
            props.sheet(canvas)
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            _pick(random, props.BENEATH)(canvas)
        return canvas

    def _reach_in(self, canvas: Canvas) -> Canvas:
        for prop, chance in ((props.fingers, 0.18), (props.twig, 0.08)):
            if canvas.random.random() < chance:
                prop(canvas)
        return canvas


def _pick(random: Random, things: list | tuple) -> object:
    return things[random.integers(len(things))]


def _each_plane(picture: Picture, change: Callable) -> Picture:
    return replace(
        picture, **{name: change(getattr(picture, name), name == "bgr") for name in ("bgr", "leaves", "lesions")}
    )


def _flip(picture: Picture, random: Random) -> Picture:
    turns, step = random.integers(4), random.choice([1, -1])
    return _each_plane(picture, lambda plane, _: np.ascontiguousarray(np.rot90(plane, turns)[::step]))


def _reframe(picture: Picture, random: Random, area: int) -> Picture:
    shape = np.array(picture.leaves.shape)
    size = shape * np.minimum(random.choice([1, random.uniform(0.5, 1, 2).mean()]) * random.uniform(0.85, 1.15, 2), 1)
    start = (shape - size) * random.random(2)
    if picture.source not in FIELD and random.random() < 0.4:  # cropped to the leaf
        box = np.reshape(cv2.boundingRect((picture.leaves % UNKNOWN > 0).view(np.uint8)), (2, 2))[:, ::-1]
        start, size = np.maximum(box[0] - random.uniform(-0.02, 0.1, 2) * box[1], 0), box[1] * random.uniform(1, 1.2, 2)
    (top, left), (bottom, right) = start.astype(int), np.minimum(start + size, shape).astype(int)
    scale = np.sqrt(area / ((bottom - top) * (right - left)))

    def change(plane: np.ndarray, smooth: bool) -> np.ndarray:
        how = (cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR) if smooth else cv2.INTER_NEAREST_EXACT
        return cv2.resize(
            plane[top:bottom, left:right], (int((right - left) * scale), int((bottom - top) * scale)), interpolation=how
        )

    return _each_plane(picture, change)


def _epidemic(picture: Picture, random: Random) -> Picture:
    """The real photos show mild disease. A gauge that lost the worst leaves would understate every outbreak."""
    bgr, lesions = picture.bgr.astype(np.float32), picture.lesions.copy()
    for number in numbers_in(picture.leaves):
        mask = np.uint8(255) * (picture.leaves == number)
        x, y, width, height = cv2.boundingRect(mask)
        box = np.s_[y : y + height, x : x + width]
        if np.count_nonzero(mask[box][::4, ::4]) > 100 and random.random() < 0.6:
            green = np.median(bgr[box][::4, ::4][mask[box][::4, ::4] > 0], axis=0) + 1
            glossy = random.random() < (
                0.45 if picture.source in FIELD else 0.25
            )  # or else any drawn mark on a real leaf would be a lesion
            if glossy:
                infected = glare(bgr[box], random, picture.source in FIELD)
            else:
                infected = infect(bgr[box], mask[box], lesions[box], green, random)
            bgr[box] = mix(bgr[box], infected, blur(mask[box] / np.float32(255), 0.7))
    return replace(picture, bgr=bgr.clip(0, 255).astype(np.uint8), lesions=lesions)


def _develop(picture: Picture, random: Random) -> Picture:
    """Light, lens, sensor and compression."""
    bgr, shape = picture.bgr.astype(np.float32), picture.leaves.shape
    if random.random() < 0.5:
        bgr = shaded(bgr, np.exp(random.uniform(0, 0.15) * noise(random, shape, max(shape) * 0.6)))
    if random.random() < (0.04 if picture.source in CARD else 0.14):  # the shadow of something out of view
        shade = (noise(random, shape, max(shape) * random.uniform(0.15, 0.6), 2) - 0.4) * log_uniform(random, 2, 20)
        bgr *= 1 - shaded(np.float32([0.85, 1, 1.05]) * random.uniform(0.2, 0.6), shade.clip(0, 1))
    cast = random.choice([0.03, 0.08, 0.16], p=(0.35, 0.4, 0.25))
    gains = np.exp(
        random.normal(0, cast) * np.array([1, 0, -1]) + random.normal(0, cast / 2.5, 3) + random.normal(-0.05, 0.18)
    )
    saturation = log_uniform(random, 0.75, 1.25)
    bgr = cv2.transform(bgr, np.diag(gains) @ (saturation * np.eye(3) + (1 - saturation) * np.array([0.11, 0.59, 0.3])))
    bgr = blur(bgr, random.choice([0, 0.5, random.uniform(0.5, 1.3)]))
    if random.random() < 0.2:
        bgr += random.uniform(0.3, 1.2) * (bgr - blur(bgr, 1.2))
    if random.random() < 0.15:
        bgr += hsv(random, (0, 360), (0, 0.3), (0, 0.1))  # flare
    bgr += shaded(np.full(3, log_uniform(random, 0.3, 3)), random.standard_normal(shape, np.float32))
    photo = bgr.clip(0, 255).astype(np.uint8)
    if coarse := random.random() < 0.3:  # a small photo, or a small part of one
        shrink = 1 / log_uniform(random, 1.3, max(np.sqrt(picture.leaves.size) / 130, 1.3))
        photo = cv2.resize(photo, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    if coarse or random.random() < 0.5:
        photo = cv2.imdecode(
            cv2.imencode(".jpg", photo, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 98))))[1], 1
        )
    return replace(picture, bgr=cv2.resize(photo, shape[::-1]))
