"""Leafwatch against its peers: interleaved in one process, on real photos, on one thread, with results compared.

Needs the extra `peers`. LEAFWATCH_DATA has the photo sets, and ../peers/mobilenetv3_large.onnx beside them.
"""

import os

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import mahotas.features
import numpy as np
import onnxruntime
import scipy.fft
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from leafwatch.features import gabor_energy, glcm_features
from leafwatch.features.colour import colour_plane
from leafwatch.features.gabor import SCALES, GaborGrid
from leafwatch.features.gabor_filter import RADII
from leafwatch.gauge.series import Series
from leafwatch.inference import load_model
from leafwatch.inference.pipeline import examine
from leafwatch.training.export import export_forest, export_svc
from leafwatch.training.labelled import read_labelled

DATA = Path(os.environ.get("LEAFWATCH_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
OURS = "Leafwatch"
PAD = RADII[-1]


def race(
    title: str, runners: dict[str, Callable[[Any], Any]], inputs: Sequence[Any], repeat: int = 1
) -> dict[str, Any]:
    """Prints each runner's median time, and its ratio to the first one's. Returns their results."""
    results, timings = {name: [] for name in runners}, {name: [] for name in runners}
    for run in runners.values():
        run(inputs[0])
    for given in inputs:
        for name, run in runners.items():
            began = time.perf_counter()
            for _ in range(repeat):
                result = run(given)
            timings[name].append((time.perf_counter() - began) / repeat)
            results[name].append(result)
    medians = {name: 1000 * float(np.median(taken)) for name, taken in timings.items()}
    print(f"\n{title}")
    for name, taken in medians.items():
        print(f"  {name:32} {taken:10.4f} ms {taken / next(iter(medians.values())):9.2f}×", flush=True)
    return results


def session(model: bytes | Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def gabor_bank() -> list[np.ndarray]:
    bank = []
    for scale, radius in enumerate(RADII):
        k, (y, x) = np.pi / 2 / np.sqrt(2) ** scale, np.mgrid[-radius : radius + 1, -radius : radius + 1]
        envelope = np.exp(-(x * x + y * y) * (k / np.pi) ** 2 / 2)
        envelope /= envelope.sum()
        for angle in np.arange(8) * np.pi / 8:
            wave = np.exp(1j * k * (x * np.cos(angle) + y * np.sin(angle)))
            bank.append((envelope * (wave - (envelope * wave).sum())).astype(np.complex64))
    return bank


def race_gabor(photos: Sequence[np.ndarray]) -> None:
    bank, side = gabor_bank(), scipy.fft.next_fast_len(256 + 2 * PAD)
    spectra = [scipy.fft.fft2(np.pad(one, PAD - len(one) // 2), (side, side)) for one in bank]
    halves = [(one.real.copy(), one.imag.copy()) for one in bank]
    inner = slice(2 * PAD, 2 * PAD + 256)

    def by_fft(plane: np.ndarray) -> list[float]:
        spectrum = scipy.fft.fft2(np.pad(plane, PAD, "reflect"), (side, side))
        return [np.abs(scipy.fft.ifft2(spectrum * one, overwrite_x=True)[inner, inner]).mean() for one in spectra]

    def by_opencv(plane: np.ndarray) -> list[float]:
        return [
            cv2.magnitude(cv2.filter2D(plane, -1, real), cv2.filter2D(plane, -1, odd)).mean() for real, odd in halves
        ]

    inputs = [[colour_plane(bgr, name) for name in ("B", "2G-R-B", "(R+G+B)/3", "Q")] for bgr in photos]
    ways = {OURS: gabor_energy, "SciPy FFT, cached filters": by_fft, "cv2.filter2D": by_opencv}
    runners = {name: lambda planes, way=way: np.ravel([way(plane) for plane in planes]) for name, way in ways.items()}
    ours, fft, dense = race("Gabor 5×8 on four 256×256 planes", runners, inputs).values()
    np.testing.assert_allclose(fft, dense, rtol=1e-3)
    np.testing.assert_allclose(ours, dense, rtol=0.02)
    print(f"  the worst direction differs from dense convolution by {np.abs(np.divide(ours, dense) - 1).max():.2%}")

    began = time.perf_counter()
    for k in np.pi / 2 / np.sqrt(2) ** np.arange(5):
        gabor(inputs[0][0], k / (2 * np.pi), 0, sigma_x=np.pi / k, sigma_y=np.pi / k, mode="mirror")
    estimate = 32_000 * (time.perf_counter() - began)
    print(f"  scikit-image, as 32 times one direction of one plane: {estimate:.0f} ms (results not compared)")
    # For each tap: 2 additions and 9 multiply-adds down a column; 18 and 17 along a row.
    grids = [GaborGrid(np.ones((256, 256), bool), scale) for scale in SCALES]
    steps = sum(
        (radius + 1) * (11 * len(grid._weights) * len(grid._columns) + 35 * grid._weights.size)
        for grid, radius in zip(grids, RADII, strict=True)
    )
    print(f"  Leafwatch does {4 * steps / 8e6:.1f} million eight-lane operations for this")


def race_glcm(photos: Sequence[np.ndarray]) -> None:
    def by_scikit_image(levels: np.ndarray) -> np.ndarray:
        matrix = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
        return np.vstack(
            [graycoprops(matrix, name) for name in ("contrast", "correlation", "ASM", "entropy", "homogeneity")]
        ).T

    def by_mahotas(levels: np.ndarray) -> np.ndarray:
        return mahotas.features.haralick(levels)[:, [1, 2, 0, 8, 4]] * [1, 1, 1, np.log(2), 1]

    runners = {OURS: lambda levels: glcm_features(levels, 32), "scikit-image": by_scikit_image, "mahotas": by_mahotas}
    inputs = [cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY) // 8 for bgr in photos]
    ours, *others = race("GLCM, 32 levels, 4 directions, 5 statistics, 256×256", runners, inputs, repeat=20).values()
    for theirs in others:
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def race_classifiers(photos: Sequence[np.ndarray], labels: np.ndarray) -> None:
    model = load_model("starter:coffee")
    rows = model.projection.apply(np.array([model.extractor.measure(model.examine(bgr).subject) for bgr in photos]))
    rows, new = rows[40:, :64].copy(), rows[:40, None, :64].copy()
    for fitted, export in ((SVC(C=10), export_svc), (RandomForestClassifier(50, random_state=0), export_forest)):
        ours = export(fitted.fit(rows, labels[40:]))
        runtime = session(to_onnx(fitted, rows[:1], options={"zipmap": False}).SerializeToString())
        runners = {
            OURS: lambda row, ours=ours: ours.scores(row).argmax(),
            "scikit-learn": lambda row, fitted=fitted: fitted.predict(row)[0],
            "ONNX Runtime": lambda row, runtime=runtime: runtime.run(["label"], {"X": row})[0][0],
        }
        size = f"{len(fitted.support_)} vectors" if export is export_svc else "50 trees"
        found, expected, onnx = race(
            f"One decision of {type(fitted).__name__}: 64 features, {size}", runners, new, 50
        ).values()
        assert found == expected
        assert np.mean(np.equal(found, onnx)) > 0.9  # it breaks ties in float32


def race_diagnosis(photos: Sequence[np.ndarray]) -> None:
    taught, network = load_model("starter:coffee"), session(DATA.parent / "peers" / "mobilenetv3_large.onnx")
    mean, deviation = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])

    def classify(pair: tuple[np.ndarray, np.ndarray]) -> object:
        rgb = cv2.cvtColor(cv2.resize(pair[0], (224, 224), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)
        return network.run(None, {"x": ((rgb - mean) / deviation).transpose(2, 0, 1)[None].copy()})

    runners = {
        f"{OURS}, 512×256": lambda pair: taught.diagnose(pair[0]).best,
        "MobileNetV3-Large, 512×256": classify,
        f"{OURS}, 2304×1296": lambda pair: taught.diagnose(pair[1]).best,
    }
    framed = (cv2.copyMakeBorder(cv2.resize(bgr, (2304, 1152)), 72, 72, 0, 0, cv2.BORDER_REPLICATE) for bgr in photos)
    small, _, large = race(
        "A whole diagnosis by starter:coffee", runners, list(zip(photos, framed, strict=True))
    ).values()
    assert np.mean(np.equal(small, large)) > 0.9

    series, noise = Series(), np.random.default_rng(0)
    for view, step in (("sways", 2), ("is still", 0)):
        frames = [
            (np.clip(np.roll(bgr, step * odd, 0) + noise.normal(0, 1.5, bgr.shape), 0, 255).astype(np.uint8),) * 2
            for bgr in photos[:8]
            for odd in (0, 1) * 8
        ]
        runners = {OURS: lambda pair: examine(pair[0], taught, series), "MobileNetV3-Large": classify}
        race(f"A station's photo, with its leaf followed and the lens watched, while the view {view}", runners, frames)

    bean = load_model("starter:bean")
    plants = [(cv2.imread(str(path)),) * 2 for path in sorted((DATA / "bean" / "test").rglob("*.jpg"))[::4]]
    trays = [(cv2.imread(str(path)),) * 2 for path in sorted((DATA / "trays").rglob("arabidopsis-*.jpg"))[:5]]
    on_small = {"MobileNetV3-Large, 512×256": lambda _: classify((photos[0], photos[0]))}
    race(
        "On the plant, by starter:bean",
        {OURS: lambda pair: bean.diagnose(pair[0]), "MobileNetV3-Large": classify},
        plants,
    )
    race("A 3840×2160 tray of 119 leaves", {OURS: lambda pair: bean.diagnose(pair[0])} | on_small, trays)

    def command_seconds(cores: set[int]) -> float:
        words = [sys.executable, "-m", "leafwatch", "diagnose", "-m", "starter:coffee", DATA / "coffee" / "test"]
        began = time.perf_counter()
        subprocess.run(words, check=True, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, cores))
        return time.perf_counter() - began

    first, second, *_ = os.sched_getaffinity(0)
    gain = np.median([command_seconds({first}) / command_seconds({first, second}) for _ in range(3)])
    print(f"\n  `diagnose` of a folder on two cores does {gain:.2f}× the work of one")

    def seconds(work: Callable[[Any], Any], threads: int) -> float:
        began = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, photos))
        return time.perf_counter() - began

    # The network is one call that holds no lock, so it shows the most that these two cores allow.
    for name, work in (
        ("A whole diagnosis", taught.diagnose),
        ("The Gabor kernel", lambda bgr: gabor_energy(colour_plane(bgr, "B"))),
        ("MobileNet", lambda bgr: classify((bgr, bgr))),
    ):
        gain = np.median([seconds(work, 1) / seconds(work, 2) for _ in range(9)])
        print(f"  {name} on two threads does {gain:.2f}× the work of one")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    warnings.simplefilter("ignore", FutureWarning)  # skl2onnx's, about scikit-learn
    examples = np.random.default_rng(0).permutation(read_labelled(DATA / "coffee" / "train.csv"))[:640]
    coffee = [cv2.imread(str(example.path)) for example in examples]
    squares = [cv2.resize(bgr, (256, 256), interpolation=cv2.INTER_AREA) for bgr in coffee[:8]]
    race_gabor(squares)
    race_glcm(squares)
    race_classifiers(coffee, np.unique([example.label for example in examples], return_inverse=True)[1])
    race_diagnosis(coffee[:80])
