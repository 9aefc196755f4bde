"""Checks in the generated code that the hot loops do float32 arithmetic in vector registers: NEON, or AVX on x86."""

import platform
import re
import sys

from leafwatch.classifiers import basis
from leafwatch.features import gabor_energy, gabor_filter, logarithms, moments
from leafwatch.gauge import contrast, filters
from leafwatch.imaging import surroundings, tissue
from leafwatch.inference import load_model, projection
from leafwatch.inference.default import covariance
from leafwatch.kernels.compiling import as_helper
from leafwatch.kernels.jit import Kernel

HOT = {
    gabor_filter: ("filter_plane",),
    moments: ("_add_products",),
    logarithms: ("_add_inverses",),
    contrast: ("_weigh", "_sum_blocks", "_compare"),
    filters: ("_differentiate",),
    covariance: ("_sample", "_attend"),
    tissue: ("_split",),
    surroundings: ("_slopes", "_ridges"),
    projection: ("_project",),
    basis: ("_compare",),
}
VECTOR_ARITHMETIC = {
    "aarch64": r"^\s*f(?:mla|mul|add|sub|div|sqrt|cm\w+)\s+v\d+\.4s",
    "x86_64": r"^\s*v(?:fmadd\d+|mul|add|sub|div|sqrt|cmp\w*)ps\s.*%[yz]mm",
}

if __name__ == "__main__":
    calls, call = {}, Kernel.__call__

    def noted(kernel: Kernel, *arguments: object) -> object:
        calls[kernel] = arguments
        return call(kernel, *arguments)

    Kernel.__call__ = noted
    model = load_model("starter:coffee")
    model.self_test()
    gabor_energy(model.probes[0].bgr[..., 0])
    counts = []
    for module, names in HOT.items():
        for name in names:
            used = getattr(module, name)
            # Code from the cache cannot be read back, so it is compiled once more.
            fresh = as_helper(used.py_func, used.targetoptions)
            fresh.compile(tuple(map(fresh.typeof_pyval, calls[used])))
            code = fresh.inspect_asm(fresh.signatures[0])
            counts.append(len(re.findall(VECTOR_ARITHMETIC[platform.machine()], code, re.MULTILINE)))
            print(
                f"{module.__name__}.{name}: {counts[-1]} float32 vector instructions on {platform.machine()}",
                flush=True,
            )
    sys.exit(min(counts) == 0)
