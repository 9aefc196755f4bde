"""The means to write Numba kernels: their compiler and cache, and SIMD vectors."""
