"""`unlock status` and `unlock plan` as text."""

from __future__ import annotations

from collections.abc import Sequence

from gpuwhy.commands.unlock.result import (
    KERNEL_LOG,
    Evidence,
    LoadOrder,
    UnlockCard,
    UnlockPlan,
    UnlockStatus,
    UnlockStep,
)
from gpuwhy.model.wording import counted, listed
from gpuwhy.report.findings import render_findings
from gpuwhy.report.screen import Screen

Rows = list[tuple[str, str]]

_EVIDENCE: dict[Evidence, str] = {
    "measurement": "as measured",
    "driver": "says the driver",
    "log": "by the kernel's log",
}
_ORDERS: dict[LoadOrder | None, str] = {
    "ahead": "ahead of nvidia",
    "behind": "behind nvidia",
    "absent": "not loaded from it",
    None: "unread",
}
# The driver's units, by what their names say: NVIDIA's header does not list their instructions.
_UNITS = {
    "fmla32": "tensor work with FP32 accumulation",
    "fmla16": "tensor work with FP16 accumulation",
    "dmla": "FP64 tensor work",
    **{f"imla{number}": "integer tensor work" for number in range(5)},
    "fp16": "FP16 arithmetic",
    **dict.fromkeys(("ffma", "fp32"), "FP32 arithmetic"),
    **dict.fromkeys(("dp", "dfma"), "FP64 arithmetic"),
}
_DIFF_STYLES = {"+": "pass", "-": "fail", "@": "dim"}


def render_status(screen: Screen, status: UnlockStatus) -> None:
    screen.paragraph((status.verdict, status.verdict), "  ", answer_of(status))
    for card in status.cards:
        screen.gap()
        screen.paragraph((card.pci_address or "GPU", "bold"), "  ", card_title(card))
        _render_rows(screen, card_rows(card, status))
    if matters(status):
        screen.gap()
        screen.line(("gpu_unlock", "bold"))
        _render_rows(screen, setup_rows(status))
    render_findings(screen, status.findings)


def matters(status: UnlockStatus) -> bool:
    module = status.module
    present = module.installed or module.loaded or module.targets or status.boot.targets
    return bool(present) or any(card.eligible is not False for card in status.cards)


def state_of(card: UnlockCard) -> str:
    if card.eligible is False:
        return "not eligible"
    if card.limited is None:
        return "kept for a virtual machine" if card.passed_through else "of unknown rate"
    return "limited" if card.limited else "unlocked" if card.eligible else "at full rate"


def answer_of(status: UnlockStatus) -> str:
    if len(status.cards) == 1:
        (card,) = status.cards
        free = card.eligible and card.limited and not card.selected
        return f"{card.title} is {state_of(card)}" + (", and eligible" if free else "")
    states = [state_of(card) for card in status.cards]
    counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    return f"{counted(len(states), 'card')}: {counts}" if states else "no NVIDIA card is in sight"


def card_title(card: UnlockCard) -> str:
    extras = [part for part in (card.chip, card.pci_id) if part and part != card.title]
    return card.title + (f" ({', '.join(extras)})" if extras else "")


def card_rows(card: UnlockCard, status: UnlockStatus) -> Rows:
    rate = "unknown" if card.limited is None else "limited" if card.limited else "full"
    rate += f", {_EVIDENCE.get(card.evidence, card.evidence)}" if card.evidence else ""
    # A unit's value is a code, and not always the ratio, so only the JSON has it.
    slowed = [
        _UNITS.get(unit, f"its unit {unit}")
        for unit, code in (card.issue_rate or {}).items()
        if code
    ]
    if card.issue_rate is not None:
        driver = (
            f"reports a limit on {listed(slowed, len(slowed))}" if slowed else "reports no limit"
        )
    elif card.kernel_driver in (None, "nvidia"):
        driver = "does not say whether there is a limit"
    else:
        driver = f"{card.kernel_driver}, which does not say whether there is a limit"
    rows = [
        ("eligible", f"{_word(card.eligible)}: {card.reason}"),
        ("rate", rate),
        ("driver", driver),
    ]
    if card.eligible and status.module.targets:
        silence = "unread" if KERNEL_LOG in status.unread else "nothing on this card"
        selected = f"selected; log: {card.log.text if card.log else silence}"
        rows.append(("module", selected if card.selected else "not selected"))
    return rows


def setup_rows(status: UnlockStatus) -> Rows:
    module, boot = status.module, status.boot
    state = [_word(module.installed, "installed", "not installed", "perhaps installed")]
    state.append(_word(module.loaded, "loaded", "not loaded", "perhaps loaded"))
    state += [f"version {module.version}"] if module.version else []
    image = _ORDERS.get(boot.load_order, "unread")
    if boot.configured_order and boot.configured_order != boot.load_order:
        image += f"; by its settings, {_ORDERS.get(boot.configured_order)}"
    coming = (boot.targets or "none") if boot.settings_read else "unread"
    signed = _word(boot.signatures_enforced, "; modules must be signed", "", "")
    return [
        ("module", ", ".join(state)),
        ("targets", f"{module.targets or 'none'} in this boot"),
        ("next boot", f"{coming} ({boot.loader or 'unknown loader'})"),
        ("initramfs", f"{image} ({boot.initramfs_tool or 'unknown tool'})"),
        ("resume", _word(module.resume, "on", "off")),
        ("Secure Boot", _word(boot.secure_boot, "on", "off", "unread") + signed),
    ]


def _word(value: bool | None, yes: str = "yes", no: str = "no", unknown: str = "unknown") -> str:
    return unknown if value is None else yes if value else no


def _render_rows(screen: Screen, rows: Rows) -> None:
    screen.table([[(name, "dim"), text] for name, text in rows], indent=2)


def render_plan(screen: Screen, plan: UnlockPlan) -> None:
    screen.paragraph((plan.verdict, plan.verdict), "  ", _plan_answer(plan))
    _render_list(screen, "Risks", plan.risks)
    _render_list(screen, "Gains", plan.gains)
    for number, step in enumerate(plan.steps, 1):
        screen.gap()
        screen.paragraph((f"{number}. ", "bold"), step.text)
        _render_step(screen, step)
    render_findings(screen, plan.findings)


def _plan_answer(plan: UnlockPlan) -> str:
    if plan.steps:
        aim = "disable gpu_unlock" if plan.undo else f"enable gpu_unlock for {plan.targets}"
        aim += " eligible cards" if plan.targets == "all" else ""
        count = counted(len(plan.steps), "step")
        return f"{count} to {aim}. gpuwhy has changed nothing."
    if plan.verdict == "incomplete" and (plan.undo or plan.targets is None):
        unseen = "no sign that gpu_unlock is enabled" if plan.undo else "no card for gpu_unlock"
        return f"no plan: found {unseen}, but could not see everything"
    if plan.undo:
        return "nothing to do: gpu_unlock is not enabled"
    if plan.targets is None:
        return "nothing to do: there is no card to enable gpu_unlock for"
    if plan.verdict == "fail":
        return "no plan: gpu_unlock must be installed first"
    return f"nothing to do: gpu_unlock is set up, with targets={plan.targets}"


def _render_list(screen: Screen, title: str, items: Sequence[str]) -> None:
    if items:
        screen.gap()
        screen.line((title, "bold"))
    for item in items:
        screen.paragraph("  - ", item)


def _render_step(screen: Screen, step: UnlockStep) -> None:
    for line in step.command.split("\n") if step.command else ():
        screen.line("     ", (line, "command"))
    if step.command and step.diff:
        screen.line("   That changes:")
    render_diff(screen, step.diff or "", "     ")


def render_diff(screen: Screen, diff: str, indent: str = "") -> None:
    for line in diff.split("\n")[:-1]:
        style = "bold" if line.startswith(("--- ", "+++ ")) else _DIFF_STYLES.get(line[:1], "")
        screen.line(indent, (line.expandtabs(), style))
