"""What the record of a program holds, besides what a framework's does.

Such a record applies only where the user asks about that program. An environment that merely
holds FFmpeg is not judged by its encoder.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gpuwhy.frameworks.base import Build, Change, Files, Framework


class DriverFloor(NamedTuple):
    """The oldest driver that serves a part of the program which is not CUDA code."""

    version: str
    part: str
    shows: str


class Program(Framework):
    """`read` returns nothing for another program of the same name, and may give a "version"."""

    commands = ""  # a pattern for the whole names of its programs, without .exe
    command = ""  # the one to look for, when the user gives the record's name

    def backends(self, folder: str, files: Files) -> list[str]:
        """Returns the files for NVIDIA's GPUs that a program in this folder opens by itself."""
        return []

    def library_folders(self, backends: Sequence[str]) -> list[str]:
        """Returns the folders that it puts on the loader's path for these back ends."""
        return []

    def uses_driver(self, build: Build) -> bool:
        """Tells whether it uses the GPU through the driver's own libraries, with no GPU code."""
        return False

    def driver_floor(self, build: Build) -> DriverFloor | None:
        return None

    def falls_back(self, build: Build) -> Collection[str]:
        """Returns the codes of the findings after which it carries on without CUDA."""
        return ()

    def gpu_build(self, build: Build) -> Change:
        """Returns the way from a build for CPUs to one for NVIDIA's GPUs."""
        raise NotImplementedError

    def unchecked(self, build: Build) -> str | None:
        """Returns what may change the verdict and cannot be read from its files."""
        return None
