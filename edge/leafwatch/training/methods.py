"""The methods, as data."""

from functools import partial

from leafwatch.core.errors import LeafwatchError
from leafwatch.features.colour import Plane
from leafwatch.inference.default.covariance import Covariances
from leafwatch.inference.default.framing import LeafCrop
from leafwatch.inference.default.texture import LesionExtent, TissueColour, TissueGabor, TissueGlcm
from leafwatch.inference.extractor import Extractor
from leafwatch.inference.published import blocks
from leafwatch.inference.published.framings import LesionPatch, MixtureLeaf, OtsuLeaf, WholeFrame
from leafwatch.training.learners import ensembles, least_squares, svms
from leafwatch.training.learners.tuning import selecting
from leafwatch.training.method import Method

_DEFAULT_BLOCKS = (Covariances(), TissueGabor(), TissueGlcm(), TissueColour(), LesionExtent())
_DEFAULT_WEIGHTS = (1, 0.05, 0.02, 0.08, 0.02)

POMELO_SCALES: dict[Plane, tuple[int, ...]] = {"B": (1,), "2G-R-B": (0, 1, 2), "(R+G+B)/3": (0, 1, 2, 3), "Q": (0, 1)}
COTTON_PLANES: tuple[Plane, ...] = ("R", "G", "B", "H", "S", "V", "2G-R-B", "2R-G-B", "2B-G-R")
with_cotton_colours = partial(selecting, count=6, among=len(COTTON_PLANES))
TEA_COST = 26

DEFAULT = Method(
    "default",
    "Colour and texture covariances, Gabor and GLCM on the leaf alone; least-squares SVM",
    Extractor(framing=LeafCrop(), blocks=_DEFAULT_BLOCKS),
    least_squares.learn,
    partial(least_squares.fit_projection, sizes=[block.size for block in _DEFAULT_BLOCKS], weights=_DEFAULT_WEIGHTS),
    learn_mixed=least_squares.learn,
    augmented=True,
)
POMELO = Method(
    "pomelo-gabor",
    "10 Gabor means on four colour planes; binary tree of SVMs",
    Extractor(
        framing=WholeFrame(),
        blocks=tuple(blocks.GaborMeans(plane=plane, scales=scales) for plane, scales in POMELO_SCALES.items()),
    ),
    svms.binary_tree,
)
APPLE = Method(
    "apple-wavelet",
    "db2 wavelet and packet statistics by region, selected; SVM",
    Extractor(framing=WholeFrame(), blocks=(blocks.WaveletStatistics(planes=("Y", "2G-R-B", "R-B"), grid=2),)),
    selecting(svms.one_vs_one, 128),
)
COTTON = Method(
    "cotton-mite",
    "Colour means, GLCM contrast and edges in an Otsu mask; hybrid of SVM and AdaBoost",
    Extractor(
        framing=OtsuLeaf(),
        blocks=(
            blocks.ColourMeans(planes=COTTON_PLANES),
            blocks.GreyGlcm(statistics=("contrast",)),
            blocks.EdgeShares(),
        ),
    ),
    with_cotton_colours(ensembles.hybrid),
)
TEA = Method(
    "tea-glcm",
    "5 GLCM statistics of a lesion patch; RBF SVM",
    Extractor(
        framing=LesionPatch(),
        blocks=(blocks.GreyGlcm(statistics=("contrast", "correlation", "energy", "entropy", "homogeneity")),),
    ),
    svms.fixed_svm(C=TEA_COST, gamma=1 / 3),
)
WHEAT = Method(
    "wheat-forest",
    "Dominant colours and Tamura texture in a Gaussian-mixture mask; forest of 50 trees",
    Extractor(framing=MixtureLeaf(), blocks=(blocks.DominantColours(), blocks.Tamura())),
    ensembles.forest(50),
)
METHODS = {method.name: method for method in (DEFAULT, POMELO, APPLE, COTTON, TEA, WHEAT)}


def find_method(name: str) -> Method:
    if name.lower() not in METHODS:
        raise LeafwatchError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name.lower()]
