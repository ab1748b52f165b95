"""CUDA's error numbers, with the driver's name and the text that the runtime prints.

Source: cuGetErrorName and cudaGetErrorString, CUDA 13.0.
"""

INVALID_IMAGE = 200
NO_BINARY = 209
PTX_TOO_NEW = 222
JIT_DISABLED = 223
OLD_DRIVER = 35
SYMBOL_NOT_FOUND = 500

CUDA_ERRORS = {
    0: ("CUDA_SUCCESS", "no error"),
    2: ("CUDA_ERROR_OUT_OF_MEMORY", "out of memory"),
    3: ("CUDA_ERROR_NOT_INITIALIZED", "initialization error"),
    34: ("CUDA_ERROR_STUB_LIBRARY", "CUDA driver is a stub library"),
    35: (
        "cudaErrorInsufficientDriver",
        "CUDA driver version is insufficient for CUDA runtime version",
    ),
    36: (
        "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER",
        "API call is not supported in the installed CUDA driver",
    ),
    100: ("CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"),
    101: ("CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"),
    200: ("CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid"),
    209: (
        "CUDA_ERROR_NO_BINARY_FOR_GPU",
        "no kernel image is available for execution on the device",
    ),
    218: ("CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed"),
    221: ("CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "PTX JIT compiler library not found"),
    222: (
        "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        "the provided PTX was compiled with an unsupported toolchain.",
    ),
    223: ("CUDA_ERROR_JIT_COMPILATION_DISABLED", "PTX JIT compilation was disabled"),
    500: ("CUDA_ERROR_NOT_FOUND", "named symbol not found"),
    802: ("CUDA_ERROR_SYSTEM_NOT_READY", "system not yet initialized"),
    803: (
        "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
        "system has unsupported display driver / cuda driver combination",
    ),
    804: (
        "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
        "forward compatibility was attempted on non supported HW",
    ),
    999: ("CUDA_ERROR_UNKNOWN", "unknown error"),
}


def error_name(code: int) -> str:
    return CUDA_ERRORS[code][0] if code in CUDA_ERRORS else f"CUDA error {code}"


def error_text(code: int) -> str:
    return CUDA_ERRORS[code][1]
