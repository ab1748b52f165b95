"""How an error shows in a log, and what can lie behind it.

Phrases and patterns are in lower case. In those of a sign, a space stands for any white space.
The order of causes is model-labelled from public bug reports.
"""

from typing import Literal, NamedTuple

# guess: a warning that can be false. program: not the setup's fault. symptom: the GPU is not used,
# and nothing says why. harmless: healthy runs print it too.
Kind = Literal["error", "guess", "program", "symptom", "harmless"]

# What a report may say of its circumstances.
CONTAINER = r"docker|container|podman|kubernetes|k8s|\bpods?\b|\blxc\b|singularity|apptainer"
WSL = r"\bwsl|microsoft-standard"
WINDOWS = r"\A(?![\s\S]*\bwsl)[\s\S]*?(?:\bwindows|\bwin ?1[01]\b|\b[c-h]:\\|\.dll\b)"
JETSON = r"jetson|jetpack|\borin\b|xavier|\btegra|\bl4t\b"
ARM = r"aarch64|arm64|dgx spark|\bg[bh][23]00\b|\bgb10\b|\bgrace\b"
VIRTUAL = r"virtual machine|\bvms?\b|proxmox|esxi|vmware|\bkvm\b|pass-?through|hyper-v"
CONDA = r"conda|mamba"
UPDATED = r"\bup(?:dat|grad)(?:ed|ing)\b|after (?:\w+ ){0,4}up(?:dat|grad)e|unattended"
LATER = (
    r"after (?:a |an |some |several |\d+ )(?:\w+ ){0,2}(?:while|time|hours?|days?)|daemon-reload"
)
GPU_CREATED = r"created (?:tensorflow )?device \(?/[\w:/]{0,40}device:gpu"
# For errors that any program can have: they are ours only in a report about GPUs.
OFF_TOPIC = r"\A(?![\s\S]*(?:cuda|nvidia|gpu|nvcc|torch|nccl|tensorrt|triton|vllm|sglang|ggml))"
WITHOUT_TORCH = r"llama|ggml|tensorflow|\bjax|paddle|onnx|cupy|tensorrt|xgboost|mxnet|faiss"
SMI_WORKS = (
    r"nvidia-smi \d{3}\.|nvidia-smi`? (?:\w+ ){0,4}(?:works|lists|shows (?:the|all|my|both))"
)


def both(one: str, other: str) -> str:
    """Returns a pattern for a report that matches each of two patterns somewhere."""
    return rf"\A(?=[\s\S]*?(?:{one}))[\s\S]*?(?:{other})"


class Reason(NamedTuple):
    """One cause of an error. Its patterns are searched for in the whole report."""

    key: str
    text: str
    remedy: str
    tell: str | None = None  # how to tell it from the error's other causes
    codes: str = ""  # of the findings that confirm it
    clue: str | None = None  # it comes first where this matches
    only: str | None = None  # it is left out unless this matches, and then comes first
    unless: str | None = None  # it is left out where this matches
    also: str = ""  # the names of signs that it causes, though they do not list it


class Sign(NamedTuple):
    name: str
    meaning: str
    phrases: str  # whole words; any one of those between bars shows it
    causes: tuple[Reason | str, ...] = ()  # likeliest first; a string holds keys of others' causes
    fix: str | None = None  # where the meaning is itself the likeliest cause; its key is the name
    pattern: str | None = None  # must match too; its last group is what the error is about
    detail: str | None = None  # says what the pattern's groups hold, as {1} and {2}
    cuda_error: int | None = None
    kind: Kind = "error"
    vague: bool = False  # it follows from other errors, which lead if the log holds any
    unless: str | None = None  # it means nothing where the report matches this
    ask: str | None = None  # the command that prints what would tell more
