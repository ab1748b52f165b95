"""Other people's machines, and fleets."""

from gpuwhy.judge.codes import Code

CODES = {
    "node-down": Code(
        meaning="The node could not be reached, or its scheduler has taken it out of service.",
        remedy="Collect again when it is back. The printed scheduler options leave it out.",
    ),
    "node-busy": Code(
        meaning="Slurm did not start the probe's one-CPU job on this node in time, or refused it.",
        remedy="Wait longer with --timeout, or give srun an account or QOS after `--`.",
    ),
    "node-garbled": Code(
        meaning="The node printed something other than a probe, or its probe is cut short.",
        remedy="Run `gpuwhy probe` on that node, and see that gpuwhy is installed there.",
    ),
    "node-unlabelled": Code(
        meaning="Kubernetes knows that the node has a GPU, but no label says which.",
        remedy="Install GPU Feature Discovery, or gpuwhy's DaemonSet.",
    ),
    "unknown-status": Code(
        meaning="The saved probe has a status that this release does not know, so it may tell of "
        "a fault.",
        remedy="Read it with the release of gpuwhy that saved it, or a later one.",
    ),
    "host-not-checked": Code(
        meaning="The node is known only by its labels, or from a container that was given no GPU, "
        "so faults of its host would go unseen.",
        remedy="Run `gpuwhy probe --health` on it.",
    ),
    "pasted-fault": Code(
        meaning="The paste names a GPU, but also shows that NVIDIA's driver was not working.",
        remedy="Run `gpuwhy probe --health` there, or add --driver to judge a sound install.",
    ),
}
