"""What build systems accept as a target, and what a GPU loses on an older target's code."""

from __future__ import annotations

# The first torch whose torch.utils.cpp_extension knows a target; older ones say "Unknown CUDA
# arch". Source: `supported_arches` in PyPI's wheels. 2.14 is the first that was read with 10.7.
TORCH_KNOWS_FROM = {100: "2.7", 120: "2.7", 103: "2.8", 121: "2.8", 110: "2.9", 107: "2.14"}
TORCH_REFUSES = (30, 32, 88)
# It is 11.0 to every torch that knows CUDA 13.
TORCH_OLD_THOR = 101

# What needs a target of at least this number. Source: the PTX ISA manual, "Target ISA Notes";
# for 8.6, NVIDIA's Ampere tuning guide.
NEW_IN = {
    35: "dynamic parallelism",
    61: "8-bit dot products (dp4a)",
    75: "integer tensor-core kernels",
    86: "tuning for its doubled FP32 rate",
    89: "FP8 kernels",
}
# What only an `a` or `f` target has, by major version.
SUFFIX_ONLY = {
    9: "wgmma (FlashAttention 3, CUTLASS)",
    10: "tcgen05 and FP4 kernels",
    11: "tcgen05 and FP4 kernels",
    12: "block-scaled FP4 kernels",
}
