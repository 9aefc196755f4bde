"""What else turns up in a photo of leaves: things that lie or reach into it, and scenery."""

import string
from collections.abc import Callable

import cv2
import numpy as np
from canvas import Canvas
from grounds import card, rough_ground
from textures import Random, any_colour, blur, hsv, log_uniform, mix, noise, shaded


def _points(random: Random, centre: np.ndarray, angle: float) -> Callable:
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return lambda *local: np.rint(centre + np.reshape(local, (-1, 2)) @ axes).astype(np.int32)


def _slab(
    canvas: Canvas, length: float, width: float, colour: np.ndarray, centre: np.ndarray | None = None
) -> Callable:
    random = canvas.random
    angle = random.choice([0, np.pi / 2, random.uniform(0, np.pi)]) + random.choice([0, random.normal(0, 0.05)])
    place = _points(random, canvas.anywhere(0.1) if centre is None else centre, angle)
    corners = place(*np.multiply([(-1, -1), (1, -1), (1, 1), (-1, 1)], (length / 2, width / 2)))
    light = 1 + random.uniform(0, 0.04) * noise(random, canvas.shape, log_uniform(random, 3, 100))
    canvas.paint(
        cv2.fillPoly(canvas.blank(), [corners], 255, cv2.LINE_AA), shaded(colour, light), raised=random.random() < 0.3
    )
    return place


def _write(canvas: Canvas, at: np.ndarray, height: float, colour: np.ndarray) -> None:
    text = "".join(
        canvas.random.choice(list(string.ascii_letters + string.digits + " -:"), canvas.random.integers(2, 9))
    )
    font, bold = int(canvas.random.choice([0, 2, 6])), 1 + int(height > 14)
    canvas.paint(cv2.putText(canvas.blank(), text, at.tolist(), font, height / 22, 255, bold, cv2.LINE_AA), colour)


def ruler(canvas: Canvas) -> None:
    random = canvas.random
    length, width = canvas.side * random.uniform(0.4, 1.4), canvas.side * random.uniform(0.04, 0.15)
    colour = hsv(random, (25, 55), (0.25, 0.8), (0.55, 0.95)) if random.random() < 0.5 else any_colour(random)
    place, marks = _slab(canvas, length, width, colour), canvas.blank()
    for step, x in enumerate(np.arange(-length / 2, length / 2, random.uniform(2.5, 9))):
        cv2.line(marks, *place(x, -width / 2, x, width * (-0.3 if step % 5 else -0.1)).tolist(), 160, 1, cv2.LINE_AA)
        if step % 10 == 0:
            cv2.putText(marks, str(step // 10), place(x, width / 4)[0].tolist(), 0, width / 90, 255, 1, cv2.LINE_AA)
    canvas.bgr = mix(canvas.bgr, np.full(3, 20 if colour.max() > 100 else 230), marks / 255)


def label(canvas: Canvas) -> None:
    random = canvas.random
    length, width = canvas.side * random.uniform(0.08, 0.35, 2)
    colour = hsv(random, (40, 100), (0.3, 0.7), (0.8, 1)) if random.random() < 0.4 else any_colour(random)
    place = _slab(canvas, length, width, colour)
    _write(canvas, place(-length / 3, 0)[0], min(length, width) / 5, hsv(random, (0, 360), (0, 0.8), (0, 0.4)))


def sheet(canvas: Canvas) -> None:
    size = np.multiply(canvas.shape[::-1], canvas.random.uniform(0.55, 1.05, 2))
    _slab(canvas, *size, card(canvas.random, (4, 4))[0, 0], canvas.anywhere(0.42))


def chart(canvas: Canvas) -> None:
    step = canvas.side * canvas.random.uniform(0.04, 0.11)
    place = _slab(canvas, 6.4 * step, 4.4 * step, hsv(canvas.random, (0, 360), (0, 0.1), (0.05, 0.35)))
    for cell in np.ndindex(6, 4):
        corners = place(*(np.add([(0, 0), (0.8, 0), (0.8, 0.8), (0, 0.8)], cell) - (2.9, 1.9)) * step)
        cv2.fillPoly(canvas.bgr, [corners], hsv(canvas.random, (0, 360), (0.2, 0.9), (0.3, 0.9)).tolist())


def round_things(canvas: Canvas) -> None:
    """Coins, fruit, pots and lids."""
    random, mask = canvas.random, canvas.blank()
    radius = canvas.side * log_uniform(random, 0.015, 0.2)
    for _ in range(random.choice([1, 1, 1 + int(0.3 * canvas.side / radius)])):
        axes = np.rint(radius * random.uniform(0.92, 1.08, 2)).astype(int).tolist()
        cv2.ellipse(mask, canvas.anywhere().astype(int).tolist(), axes, 0, 0, 360, 255, -1, cv2.LINE_AA)
    dome = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) / radius + 0.05) ** random.uniform(0, 0.3)
    colour = hsv(random, (-10, 95), (0.3, 0.9), (0.3, 0.9)) if random.random() < 0.6 else any_colour(random)
    dome *= 1 + random.choice([0, 0, 0.15]) * noise(random, canvas.shape, 3)
    canvas.paint(mask, shaded(colour, dome), raised=True)


def pot(canvas: Canvas, centre: np.ndarray, radius: float) -> None:
    """The soil or the plug that a seedling stands in."""
    mask = cv2.circle(canvas.blank(), centre.astype(int).tolist(), int(radius), 255, -1, cv2.LINE_AA)
    soil = blur(rough_ground(canvas.random, canvas.shape), canvas.random.choice([0, 3]))
    canvas.paint(mask, soil * log_uniform(canvas.random, 0.2, 1.3), raised=True)


def _rod(canvas: Canvas, points: np.ndarray, width: float, colour: np.ndarray, rough: float) -> None:
    mask = cv2.polylines(canvas.blank(), [points.astype(np.int32)], False, 255, max(int(width), 1), cv2.LINE_AA)
    dome = (2 * cv2.distanceTransform(mask, cv2.DIST_L2, 3) / width + 0.1) ** canvas.random.uniform(0.05, 0.3)
    canvas.paint(mask, shaded(colour, dome * (1 + rough * noise(canvas.random, canvas.shape, 8, 3))), raised=True)


def twig(canvas: Canvas) -> None:
    """Or a stalk, a wire or a pen."""
    random = canvas.random
    steps = random.normal(0, 0.12, 2) + random.normal(0, 0.025, (6, 2))
    colour = (
        hsv(random, (15, 45), (0.2, 0.6), (0.2, 0.8)),
        hsv(random, (60, 95), (0.3, 0.7), (0.4, 0.8)),
        any_colour(random),
    )[random.integers(3)]
    width = canvas.side * log_uniform(random, 0.004, 0.025)
    _rod(canvas, canvas.anywhere() + canvas.side * steps.cumsum(axis=0), width, colour, random.uniform(0, 0.15))


def fingers(canvas: Canvas) -> None:
    """They reach in from the edge to a leaf, if there is one."""
    random = canvas.random
    rims = np.argwhere(cv2.morphologyEx(canvas.leaves, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))[:, ::-1]
    skin = (
        hsv(random, (5, 28), (0.22, 0.6), (0.3, 0.95))
        if random.random() < 0.85
        else hsv(random, (190, 280), (0, 0.6), (0.6, 1))
    )
    width = canvas.side * random.uniform(0.05, 0.16)
    for _ in range(random.integers(1, 3)):
        tip = random.choice(rims) if len(rims) else canvas.anywhere(0.2)
        outward = tip - np.divide(canvas.shape[::-1], 2) + random.normal(0, 0.1 * canvas.side, 2)
        outward /= np.linalg.norm(outward)
        for finger in range(random.choice([1, 1, 2, 3])):
            start = tip + width * (finger * outward[::-1] * (1, -1) + outward * random.uniform(-0.3, 0.5))
            points = start + canvas.side * np.outer((0, 0.2, 1.5), outward) + random.normal(0, width / 6, (3, 2))
            _rod(canvas, points, width, skin, random.uniform(0.005, 0.05))


def stamp(canvas: Canvas) -> None:
    """A camera's bars and date, or the edge of a tray."""
    random, mask = canvas.random, canvas.blank()
    depth = int(canvas.side * log_uniform(random, 0.01, 0.12))
    for edge in random.permutation(4)[: random.integers(1, 4)]:
        np.rot90(mask, edge)[:depth] = 255
    canvas.paint(mask, hsv(random, (0, 360), (0, 0.3), (0, random.choice([0.15, 1]))))
    _write(canvas, canvas.anywhere().astype(int), 0.03 * canvas.side, any_colour(random))


def scenery(canvas: Canvas, greenery: Callable[[], np.ndarray], earth: Callable[[], np.ndarray]) -> None:
    """Sky, fields, roads, trees, buildings and other things. The two functions give textures of the canvas's size."""
    random, (height, width) = canvas.random, canvas.shape
    rows, columns = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    sky = shaded(hsv(random, (195, 230), (0.05, 0.6), (0.6, 1.1)), np.ones(canvas.shape))
    canvas.bgr = mix(sky, np.full(3, 245), random.uniform(0, 1) + 0.4 * noise(random, canvas.shape, 120, 5))
    for top in height * np.sort(random.uniform(-0.2, 0.9, random.integers(2, 6))):
        green, kind = random.random() < 0.55, random.integers(3)
        colour = (
            hsv(random, (50, 130), (0.15, 0.8), (0.1, 0.7)) if green else hsv(random, (0, 50), (0, 0.5), (0.1, 0.85))
        )
        texture = greenery() if green else earth()
        texture = (texture / texture.mean(axis=(0, 1)) + 0.05) ** np.float32(log_uniform(random, 0.15, 1.3)) * colour
        if kind == 0:  # a field, a wood or a road
            line = top + random.normal(0, 0.25) * (columns - width / 2)
            mask = rows > line + log_uniform(random, 0.5, 25) * noise(random, canvas.shape, 60, 6, 0.7)
            canvas.paint(mask * np.uint8(255), texture)
        for _ in range(random.integers(1, 4) if kind else 0):
            x, size = random.uniform(0, width), canvas.side * random.uniform(0.05, 0.35, 2)
            if green or random.random() < 0.25:  # a tree, a rock or an animal
                ragged = random.uniform(0.08, 0.3) * noise(random, canvas.shape, 50, 6, 0.8 if green else 0.4)
                mask = np.hypot((columns - x) / size[0], (rows - top) / size[1]) + ragged < 1
                canvas.paint(blur(mask * np.uint8(255), 0.6), texture)
                continue
            corners = np.array([x, top]) + size * random.normal([(-1, -1), (1, -1), (1, 1), (-1, 1)], 0.2)
            mask, period = cv2.fillPoly(canvas.blank(), [corners.astype(np.int32)], 255), random.uniform(1, 8, 2)
            windows = (np.sin(rows / period[0]) > 0.3) & (np.sin(columns / period[1]) > random.uniform(-1, 0.5))
            wall = texture if random.random() < 0.6 else any_colour(random)
            canvas.paint(mask, shaded(wall, 1 - random.uniform(0, 0.7) * windows))
    for _ in range(random.integers(60)):  # people, cars, signs and posts
        corner, size = canvas.anywhere(), np.exp(random.uniform(0.3, 3.2, 2))
        cv2.rectangle(
            canvas.bgr,
            corner.astype(int).tolist(),
            (corner + size).astype(int).tolist(),
            any_colour(random).tolist(),
            -1,
        )


BENEATH = (ruler, ruler, label, label, chart, round_things, round_things, twig, stamp)
