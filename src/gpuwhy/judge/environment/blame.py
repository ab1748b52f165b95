"""One cause, and what it does to the packages that meet it at first hand."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpuwhy.judge.environment.scope import Part
from gpuwhy.model.finding import VERDICTS, Finding, verdict_left_by
from gpuwhy.model.kinds import Verdict


class Blame(NamedTuple):
    finding: Finding
    verdicts: Mapping[Part, Verdict] = {}  # the best that it leaves each of them
    stops_import: Collection[Part] = ()  # those that then cannot even be imported
    feature: str | None = None  # what is lost, in the user's words
    for_newer_gpus: bool = False  # all the code that does not load is for GPUs newer than this one
    counts_anyway: bool = False  # whether or not a subject needs the package
    tentative: bool = False  # nothing proves it, so it warns and changes no verdict


def hardest_hit(verdicts: Mapping[Part, Verdict]) -> Part:
    """Returns the package with the worst verdict, and the first one when several have it."""
    return min(verdicts, key=lambda part: VERDICTS.index(verdicts[part]))


def blame_on(part: Part, finding: Finding) -> Blame:
    """Returns a finding about one package, with the verdict that the finding has."""
    verdict = verdict_left_by(finding)
    if verdict == "fails" and part.capped:
        verdict = "partial"
    return Blame(finding._replace(package=part.name), {part: verdict} if verdict else {})


def blame_all(finding: Finding, verdicts: Mapping[Part, Verdict]) -> Blame:
    """Returns a finding about several packages, under the name of the one that is hit hardest."""
    first = hardest_hit(verdicts)
    return Blame(finding._replace(package=first.name, verdict=verdicts[first]), verdicts)


def on_the_records_word(part: Part, blame: Blame) -> Blame:
    """Weakens what only a record says, as far as that record may be wrong about this build."""
    if part.record.decides(part.build) or not blame.verdicts:
        return blame
    if not part.record.proven:
        return blame._replace(tentative=True)
    return blame._replace(verdicts={part: "partial"}, stops_import=())
