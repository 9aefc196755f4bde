"""A picture under construction, which keeps track of what each pixel shows."""

import cv2
import numpy as np
from cutouts import Cutout
from photos import BACKGROUND, SOUND, UNKNOWN, Picture, numbers_in
from textures import Random, blur, log_uniform, mix, shaded


class Canvas:
    def __init__(self, random: Random, ground: np.ndarray) -> None:
        self.random, self.bgr = random, ground.astype(np.float32)
        self.shape = ground.shape[:2]
        self.side = float(np.sqrt(np.prod(self.shape)))
        self.leaves = np.zeros(self.shape, np.uint8)
        self.lesions = np.zeros(self.shape, np.uint8)
        self.shadow = random.choice([0, random.uniform(0.1, 0.45), random.uniform(0.4, 0.97)], p=(0.25, 0.5, 0.25))
        self._sun, self._softness = random.normal(0, 0.035, 2), log_uniform(random, 0.002, 0.04)
        self._areas = np.full(256, np.inf)

    @classmethod
    def over(cls, random: Random, photo: Picture, shape: tuple[int, int]) -> "Canvas":
        canvas = cls(random, cv2.resize(photo.bgr, shape[::-1], interpolation=cv2.INTER_AREA))
        canvas.leaves, canvas.lesions = (
            cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_NEAREST) for plane in (photo.leaves, photo.lesions)
        )
        numbers = np.arange(1, max(numbers_in(canvas.leaves), default=0) + 1)
        canvas._areas[numbers] = (np.bincount(canvas.leaves.ravel(), minlength=256) + 1)[numbers] / photo.worth[numbers]
        return canvas

    def anywhere(self, margin: float = 0) -> np.ndarray:
        return self.random.uniform(margin, 1 - margin, 2) * self.shape[::-1]

    def lay(self, leaf: Cutout, at: np.ndarray, length: float, angle: float, gains: np.ndarray | float = 1) -> None:
        scale = length / leaf.mask.shape[1]
        size = np.maximum(np.rint(np.multiply(leaf.mask.shape[::-1], min(scale, 1))), 2).astype(int)
        how = cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR
        bgr, mask = (cv2.resize(plane, size.tolist(), interpolation=how) for plane in (leaf.bgr, leaf.mask))
        turn = cv2.getRotationMatrix2D((0, 0), np.degrees(-angle), max(scale, 1))[:, :2]
        reach = np.abs(turn) @ size / 2 + 0.12 * length
        start, end = np.maximum(at - reach, 0).astype(int), np.minimum(at + reach, self.shape[::-1]).astype(int)
        if (end - start < 3).any():
            return
        box, extent = np.s_[start[1] : end[1], start[0] : end[0]], (end - start).tolist()
        move = np.column_stack([turn, at - start - turn @ size / 2])
        cover = cv2.warpAffine(mask, move, extent) / np.float32(255)
        colours = cv2.warpAffine(bgr, move, extent, borderMode=cv2.BORDER_REPLICATE) * np.float32(gains)
        self._cast_shadow(box, cover, length)
        self.bgr[box] = mix(self.bgr[box], colours, cover)
        number = min(int(np.isfinite(self._areas).sum()) + 1, UNKNOWN - 1)
        self._areas[number] = np.count_nonzero(leaf.mask) * scale**2
        lesions = cv2.warpAffine(cv2.resize(leaf.lesions, size.tolist()), move, extent, borderMode=cv2.BORDER_REPLICATE)
        self.leaves[box][cover > 0.5], self.lesions[box][cover > 0.5] = number, lesions[cover > 0.5]

    def paint(self, mask: np.ndarray, colours: np.ndarray, *, raised: bool = False) -> None:
        """Something that is no leaf; `mask` is 0 to 255."""
        cover = mask / np.float32(255)
        if raised:
            self._cast_shadow(np.s_[:, :], cover, 0.3 * self.side)
        self.bgr = mix(self.bgr, colours, cover)
        self.leaves[mask > 127], self.lesions[mask > 127] = BACKGROUND, SOUND

    def recede(self, sigma: float, light: float) -> None:
        """All so far is far behind: out of focus, in shade, and not to be listed."""
        self.bgr = blur(self.bgr, sigma) * np.float32(light)
        self.leaves[self.leaves > 0] = UNKNOWN
        self._areas[:] = np.inf

    def exposed(self) -> "Canvas":
        """As a camera would set it."""
        self.bgr *= np.float32(min(self.random.uniform(140, 240) / np.quantile(self.bgr[::4, ::4, 1] + 1, 0.97), 3))
        return self

    def blank(self) -> np.ndarray:
        return np.zeros(self.shape, np.uint8)

    def picture(self) -> Picture:
        picture = Picture(self.bgr.clip(0, 255).astype(np.uint8), self.leaves, self.lesions)
        seen = np.bincount(self.leaves.ravel(), minlength=256)
        for number in numbers_in(self.leaves):  # a leaf that fills the frame counts, however little of it that is
            shown = max(seen[number] / self._areas[number], 6 * seen[number] / self.leaves.size)
            picture.worth[number] = np.interp(shown, (0.3, 0.6), (0.2, 1))
        return picture

    def _cast_shadow(self, box: tuple, cover: np.ndarray, length: float) -> None:
        if self.shadow:
            shift = np.column_stack([np.eye(2), self._sun * length * self.random.uniform(0.4, 1.5)])
            shadow = blur(cv2.warpAffine(cover, shift, cover.shape[::-1]), self._softness * length)
            self.bgr[box] = shaded(self.bgr[box], 1 - self.shadow * shadow)
