"""`check` of the vLLM stack beside `import vllm`, as whole processes with a warm page cache."""

import sys
from pathlib import Path

from benchmarks.environment import measure
from tests.support.stacks import installed, read_stacks

MOST_COLD, MOST_WARM, MOST_MEGABYTES = 0.5, 0.1, 200


def vllm_python() -> Path:
    (stack,) = (stack for stack in read_stacks() if stack.id == "vllm")
    return installed(stack).python


def main() -> int:
    machine = "--gpu", "H100", "--driver", "580"
    empty, cached, peer = measure(vllm_python(), *machine, peer="import vllm")
    cold, warm = empty.seconds / peer.seconds, cached.seconds / peer.seconds
    print(f"import vllm: {peer}")
    print(f"empty cache: {empty} ({cold:.2f}, limit {MOST_COLD})")
    print(f"cached: {cached} ({warm:.2f}, limit {MOST_WARM})")
    megabytes = max(empty.megabytes, cached.megabytes)
    return int(cold > MOST_COLD or warm > MOST_WARM or megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
