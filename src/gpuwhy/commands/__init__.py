"""One folder a command, and the table of them.

Dispatch, help, completion, `gpuwhy.__all__` and the generated references all follow from the
table, in its order. Every run loads this file, so it imports nothing.

A command's `cli.py` has `DESCRIPTION`, `EXAMPLES`, `add_arguments(parser)` and
`run(args) -> exit code`, where `args.format` is the form that `options.add_format_option` took.
It may add `shortcut(argv) -> exit code | None` to answer its commonest forms without argparse,
which costs more than a probe, and `parse(parser, argv)` where its forms overlap. Its `result.py`
has `RESULTS`, which maps each form of the command that prints JSON to the class of that result.
So has the `result.py` of a subfolder from which a result is exported.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

# The users by whom the help groups the commands.
ENGINEER = "an engineer whose install fails"
MAINTAINER = "a maintainer of wheels or images"
ANYONE = "anyone"


class Command:
    """One row of the table. The command is named after the last part of its folder.

    `exports` lists its public names: functions of its `api.py` and classes of its `result.py`.
    A name in a subfolder is written with that folder, as in "slurm.probe_slurm".
    """

    def __init__(self, folder: str, summary: str, exports: str = "", user: str = ENGINEER) -> None:
        self.name = folder.rpartition(".")[2]
        self.package = f"{__name__}.{folder}"
        self.summary = summary
        self.user = user
        self.exports = exports.split()

    def load(self, part: str) -> ModuleType:
        """Imports one of the command's files, such as "cli" or "result"."""
        return __import__(f"{self.package}.{part}", fromlist=["__name__"])

    def homes(self) -> dict[str, str]:
        """Returns the module that holds each exported name."""
        places = (f"{self.package}.{export}".rpartition(".") for export in self.exports)
        return {
            name: f"{package}.{'result' if name[0].isupper() else 'api'}"
            for package, _, name in places
        }


_TABLE = (
    Command(
        "check",
        "will it run, and if not, why? (the default)",
        "check build.check_build CheckResult build.BuildResult",
    ),
    Command(
        "probe",
        "which driver and GPUs are here?",
        "probe slurm.probe_slurm saved.probe_saved HealthResult ClusterProbe",
    ),
    Command("scan", "which GPU code is inside?", "scan ScanResult", MAINTAINER),
    Command(
        "pick",
        "which versions, PyTorch build or arch list fit?",
        "packages.pick_packages pick_torch pick_archs"
        " packages.PickPackagesResult PickTorchResult PickArchsResult",
    ),
    Command("explain", "what does this error log or bug report mean?", "explain ExplainResult"),
    Command("report", "print one redacted block for a bug report", "bug_report ReportResult"),
    Command(
        "release.diff",
        "which GPUs and drivers does this release lose or gain?",
        "diff DiffResult",
        MAINTAINER,
    ),
    Command("release.audit", "is it fit to ship?", "audit AuditResult", MAINTAINER),
    Command(
        "selftest",
        "do kernels really run here, with the right results?",
        "selftest summary.selftest_summary SelftestResult SelftestSummary",
        MAINTAINER,
    ),
    Command("rate", "at what rate do the tensor cores run?", "rate RateResult"),
    Command(
        "unlock",
        "is this RTX card rate-limited, and is gpu_unlock set up rightly?",
        "unlock_status unlock_plan unlock_report UnlockStatus UnlockPlan UnlockReport",
    ),
    Command(
        "shim",
        "make NVML programs work on unified-memory GPUs",
        "shim_status shim_env ShimStatus ShimEnv",
    ),
    Command("completion", "print the script that completes commands in a shell", user=ANYONE),
)
COMMANDS = {command.name: command for command in _TABLE}
