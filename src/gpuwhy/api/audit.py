"""`audit`: is it fit to ship?"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from gpuwhy.api.audit_links import unreached_in, unresolved_in
from gpuwhy.api.policy import read_policy
from gpuwhy.api.software import Gatherer, Target, as_list
from gpuwhy.facts.platforms import cpu_of, parse_platform
from gpuwhy.model.audit import NOT_ADVICE, AuditFinding, AuditResult
from gpuwhy.model.errors import FormatError, InputError, UsageError, cause_of
from gpuwhy.model.policy import Policy
from gpuwhy.model.progress import Progress, no_progress
from gpuwhy.model.software import Problem, Software
from gpuwhy.release.audit import Audited, Subject, audit_subject
from gpuwhy.release.broken import is_wheel
from gpuwhy.release.globs import is_literal, path_matcher, plain_path
from gpuwhy.release.matrix import gate_verdict
from gpuwhy.release.policy import policy_for
from gpuwhy.software.image import read_image
from gpuwhy.software.image_software import image_software
from gpuwhy.software.image_sources import find_image
from gpuwhy.software.inventory import Stock
from gpuwhy.software.inventory_sources import of_found, of_image
from gpuwhy.software.local import Found, may_be_image


def audit(
    *targets: Target,
    policy: Target | None = None,
    matrix: bool = False,
    components: bool = False,
    draft: bool = False,
    notices: bool = False,
    platform: str | None = None,
    python_version: str | None = None,
    index_url: str | None = None,
    cache: bool = True,
    progress: Progress = no_progress,
) -> AuditResult:
    """Holds wheels, other packages, folders and images to a policy.

    `policy` is a TOML file with a [tool.gpuwhy] table; by default pyproject.toml, if it has one.
    `matrix` judges every compute capability, not only the promised ones. `components` lists the
    packages also where the licence gate is off. `notices` gathers the licence texts. `draft`
    applies no policy, and drafts one. Raises GpuwhyError for a bad policy, and when the only
    target cannot be read.
    """
    names = list(dict.fromkeys(as_list(targets)))
    if not names:
        raise UsageError("name something to audit: a wheel, a folder of them, or an image")
    if draft and policy is not None:
        raise UsageError("a policy is drafted from the artifacts alone; name no policy with it")
    whole = Policy() if draft else read_policy(None if policy is None else os.fspath(policy))
    audits: list[Audited] = []
    errors: list[Problem] = []
    notes: list[str] = []
    for name in names:
        with Gatherer(
            platforms=[platform],
            index_url=index_url,
            python_version=python_version,
            cache=cache,
            progress=progress,
            files_needed=True,
        ) as gatherer:
            reader = _Reader(gatherer, whole, platform, owners=components or draft or notices)
            for subject in reader.subjects(name, alone=len(names) == 1):
                errors += (error for each in subject.softwares for error in each.errors)
                own, owners = policy_for(whole, subject.name), reader.needs_owners(subject.name)
                audited = audit_subject(subject, own, matrix=matrix or draft, owners=owners)
                # Each inventory is let go at once, unless all of them are wanted together.
                keep = draft or notices
                audits.append(audited if keep else audited._replace(ledger=None, inventory=None))
            notes += gatherer.notes
    result = _summed_up(audits, whole, errors, notes)
    if draft:
        from gpuwhy.release.draft import draft_policy

        result = result._replace(draft=draft_policy(audits))
    if notices:
        from gpuwhy.release.notices import notices_text

        result = result._replace(notices=notices_text(audits))
    return result


def _summed_up(
    audits: Sequence[Audited], policy: Policy, errors: list[Problem], notes: list[str]
) -> AuditResult:
    used = {waiver for each in audits for waiver in each.waivers_used}
    findings = [finding for each in audits for finding in each.findings]
    findings += (
        AuditFinding(
            code="unused-waiver",
            severity="note",
            message=f"the waiver of {waiver.code} matched nothing here: {waiver.reason}",
        )
        for waiver in policy.waivers
        if waiver not in used and not waiver.select
    )
    notes += (note for each in audits for note in each.notes)
    if policy.source is None:
        notes.append("with no policy, only the checks for a broken artifact ran; see --init")
    if any("licences" in each.artifact.checks for each in audits):
        notes.append(NOT_ADVICE)
    return AuditResult(
        verdict=gate_verdict(findings),
        findings=tuple(findings),
        artifacts=tuple(each.artifact for each in audits),
        policy=policy.source,
        errors=tuple(errors),
        notes=tuple(dict.fromkeys(notes)),
    )


class _Reader:
    def __init__(
        self, gatherer: Gatherer, policy: Policy, platform: str | None, *, owners: bool
    ) -> None:
        self._gatherer, self._policy, self._owners = gatherer, policy, owners
        wanted = platform and parse_platform(platform)
        self._platform = wanted and f"linux-{cpu_of(wanted)}"  # of an image
        texts = [text for record in policy.records for text in record.texts]
        self._is_text = path_matcher(texts)
        self._texts = [plain_path(text) for text in texts if is_literal(text)]

    def needs_owners(self, name: str) -> bool:
        return self._owners or bool(policy_for(self._policy, name).rules.licences)

    def _stock(self, name: str) -> Stock:
        return Stock(self._is_text if self.needs_owners(name) else None)

    def subjects(self, target: str, *, alone: bool) -> Iterator[Subject]:
        """Among several targets, one that cannot be read hides none of the others."""
        try:
            if image := self._image(target):
                yield image
            else:
                yield from map(self._other, self._gatherer.gather([target]))
        except InputError as error:
            if alone:
                raise
            problem = Problem(path=error.path, cause=error.cause)
            yield Subject(target, "file", [Software(name=target, errors=(problem,))])

    def _image(self, target: str) -> Subject | None:
        if not may_be_image(target):
            return None
        stock = self._stock(target)
        try:
            with ExitStack() as keep:
                source = find_image(target, self._platform, keep)
                if source is None:
                    return None
                image = read_image(
                    source,
                    cache=self._gatherer.cache,
                    progress=self._gatherer.progress,
                    observer=lambda layer, member: stock.watch(layer.number, member),
                )
                inventory = of_image(stock, image, self._texts)
                softwares = image_software(image, target)
                return Subject(target, "image", softwares, inventory, (), unresolved_in(image))
        except (FormatError, OSError) as error:
            raise InputError(target, cause_of(error)) from None

    def _other(self, found: Found) -> Subject:
        software, inventory = found.software, None
        if found.location is not None:
            try:
                stock, progress = self._stock(software.name), self._gatherer.progress
                inventory = of_found(stock, found, self._texts, progress)
            except InputError as error:
                problem = Problem(path=error.path, cause=error.cause)
                software = software._replace(errors=software.errors or (problem,))
        unreached = unreached_in(found) if is_wheel(software) else ()
        return Subject(software.name, software.kind, [software], inventory, unreached)
