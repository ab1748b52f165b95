"""Collects a file's modules into the counts and groups of a CodeFile."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache, partial
from operator import add, attrgetter
from typing import NamedTuple

from gpuwhy.facts.capability import by_target
from gpuwhy.facts.limits import MODULES_IN_FILE
from gpuwhy.facts.versions import Version, dotted
from gpuwhy.formats import modules
from gpuwhy.formats.fatbin import KINDS, PTX, Shape
from gpuwhy.formats.source import Bytes
from gpuwhy.model.errors import FormatError
from gpuwhy.model.kinds import CodeFormat, ModulePlace
from gpuwhy.model.software import EMBEDDED, OUTSIDE, CodeFile, Counts, Image, Modules

_ARRAYS = (OUTSIDE, EMBEDDED)
_SHAPE, _STORED = attrgetter("shape"), attrgetter("stored")


class Lineup:
    """The images that some modules hold. A file has one of each, which is quick to look up."""

    def __init__(self, shapes: tuple[Shape, ...]) -> None:
        self.shapes = shapes
        self.stored = (0,) * len(shapes)  # the bytes of each image, in all those modules


class Seen(NamedTuple):
    """What is kept of a module once its bytes have passed."""

    offset: int
    end: int
    lineup: Lineup
    stored: tuple[int, ...]
    bare: bool
    stub: bool
    damage: str | None


_seen = partial(tuple.__new__, Seen)  # twice as fast as calling the class


class Inventory:
    def __init__(self) -> None:
        self.damage: str | None = None  # the first that was met
        self._groups: dict[tuple[ModulePlace, Lineup, bool], list[int]] = {}
        # Modules that hold the same images are taken to come from one toolkit.
        self._toolkits: dict[Lineup, Version | None] = {}
        self._newest: Version = ()
        self._lineups: dict[tuple[Shape, ...], Lineup] = {}
        self._room = MODULES_IN_FILE

    def look(self, data: Bytes, module: modules.Module, *, inside: bool) -> Seen:
        """`inside` also opens an image, where that tells a stub."""
        self._room -= 1
        if self._room < 0:
            raise FormatError(f"it has more than the limit of {MODULES_IN_FILE:,} modules")
        stub, damage = False, None
        if inside:
            try:
                stub = modules.is_stub(data, module)
            except FormatError as error:
                damage = f"{error}, in the fatbin at byte {module.offset:,}"
        shapes = tuple(map(_SHAPE, module.entries))
        lineup = self._lineups.get(shapes) or self._lineups.setdefault(shapes, Lineup(shapes))
        if lineup not in self._toolkits:
            self._sample_toolkit(data, module, lineup)
        stored = tuple(map(_STORED, module.entries))
        return _seen((module.offset, module.end, lineup, stored, module.bare, stub, damage))

    def _sample_toolkit(self, data: Bytes, module: modules.Module, lineup: Lineup) -> None:
        new = modules.from_toolkit_13(module)
        # With one sample in hand, a module too large for a stream to look back on is passed over.
        affordable = module.end - module.offset < modules.LOOK_BACK
        if new and (self._newest >= (13,) or not affordable):
            self._toolkits[lineup] = (13,) if self._newest < (13,) else self._newest
        elif affordable or not self._newest:
            toolkit = modules.toolkit_of(data, module) or ((13,) if new else None)
            self._toolkits[lineup], self._newest = toolkit, max(self._newest, toolkit or ())

    def add(self, seen: Seen, place: ModulePlace, base: int = 0) -> None:
        registered = place not in _ARRAYS
        key = place, seen.lineup, seen.stub and registered
        self._groups.setdefault(key, []).append(base + seen.offset)
        seen.lineup.stored = tuple(map(add, seen.lineup.stored, seen.stored))
        if registered:
            self.note(seen.damage)

    def note(self, damage: str | None) -> None:
        self.damage = self.damage or damage

    def code_file(
        self,
        path: str,
        form: CodeFormat,
        *,
        size: int,
        platform: str | None,
        runtime: int | None,
    ) -> CodeFile | None:
        """`runtime` is the major version of the CUDA runtime that the file links, if it says."""
        groups = tuple(
            Modules(
                place=place,
                images=tuple(_image(shape) for shape in lineup.shapes if shape.kind in KINDS),
                offsets=tuple(offsets),
                stub=stub,
                unknown_images=sum(shape.kind not in KINDS for shape in lineup.shapes),
            )
            for (place, lineup, stub), offsets in self._groups.items()
            if lineup.shapes
        )
        if not groups:
            return None
        stored: Counter[str] = Counter()
        for lineup in dict.fromkeys(lineup for _, lineup, _ in self._groups):
            for shape, count in zip(lineup.shapes, lineup.stored, strict=True):
                if shape.kind in KINDS:
                    stored[_image(shape).target] += count
        counts = _counts([group for group in groups if group.place != EMBEDDED])
        return CodeFile(
            path=path,
            sass=counts.sass,
            ptx=counts.ptx,
            lto=counts.lto,
            outside_sections=_counts([group for group in groups if group.place == OUTSIDE]),
            embedded_cubins=_counts([group for group in groups if group.place == EMBEDDED]).sass,
            stored_bytes={target: stored[target] for target in sorted(stored, key=by_target)},
            format=form,
            platform=platform,
            size=size,
            toolkit=self._toolkit(runtime),
            modules=groups,
        )

    def _toolkit(self, runtime: int | None) -> str | None:
        registered: Counter[Version] = Counter()
        arrays: set[Version] = set()
        for (place, lineup, _), offsets in self._groups.items():
            toolkit = self._toolkits.get(lineup)
            if place in _ARRAYS and lineup.shapes:
                arrays.add(toolkit or ())
            elif toolkit:
                registered[toolkit] += len(offsets)
        major = runtime or _usual_major(registered)
        if major is not None:
            return dotted(max((each for each in registered if each[0] == major), default=(major,)))
        # The program picks among byte arrays, so they set a floor only where all of them do.
        agreed = all(arrays) and len({each[0] for each in arrays}) == 1
        return dotted(max(arrays)) if agreed else None


def _usual_major(toolkits: Counter[Version]) -> int | None:
    """That of most modules; but cubins from 13 on are in a layout that older drivers refuse."""
    majors: Counter[int] = Counter()
    for toolkit, count in toolkits.items():
        majors[toolkit[0]] += count
    return max(majors, key=lambda each: (each >= 13, majors[each], each), default=None)


@lru_cache(maxsize=1024)  # equal images are then one object, which the cache stores once
def _image(shape: Shape) -> Image:
    isa = dotted(shape.version) if shape.kind == PTX else None
    return Image(target=shape.target, isa=isa, compression=shape.compression, concat=shape.concat)


def _counts(groups: list[Modules]) -> Counts:
    total: Counter[str] = Counter()
    for group in groups:
        for image in group.images:
            total[image.target] += len(group.offsets)
    sass, ptx, lto = (
        {
            target: total[target]
            for target in sorted(total, key=by_target)
            if target.startswith(kind)
        }
        for kind in ("sm", "compute", "lto")
    )
    return Counts(sass=sass, ptx=ptx, lto=lto)
