"""Statistics of a two-level db2 wavelet transform and of its packets."""

import numpy as np

from leafwatch.core.arrays import Array

STATISTIC_COUNT = 3 + 2 * 3 + 16 * 3


def wavelet_statistics(plane: Array) -> Array:
    """Statistics of the two-level Daubechies-2 wavelet packet decomposition of an H×W plane.

    They are the approximation's mean, deviation and variance; the horizontal, vertical and diagonal energy of levels 1
    and 2; and the energy, entropy and deviation of each of the 16 packet bands. Energy is the mean square. Each level
    doubles a flat plane, and finds no detail in it:

    >>> wavelet_statistics(np.full((16, 16), 10))[:9].round(6).tolist()
    [40.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    import pywt  # a station with another method need not hold it in memory

    packets = pywt.WaveletPacket2D(plane.astype(np.float64), "db2", "symmetric", maxlevel=2)
    approximation = packets["aa"].data
    values = [approximation.mean(), approximation.std(), approximation.var()]
    values += [np.square(packets[path].data).mean() for path in ("h", "v", "d", "ah", "av", "ad")]
    for band in (node.data for node in packets.get_level(2)):
        squares = np.square(band)
        shares = squares[squares > 1e-12] / max(squares.sum(), 1e-12)
        values += [squares.mean(), -shares @ np.log(shares), band.std()]
    return np.array(values)
