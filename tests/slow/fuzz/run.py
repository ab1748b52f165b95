"""Coverage-guided fuzzing of each parser: python -m tests.slow.fuzz.run SECONDS [PARSER...]

Any exception but our own, an input that takes 10 s, or 1 GB of memory is a failure.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.support.corpus import CACHE


def fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["gpuwhy"]):
        import gpuwhy.tree.archives
        from tests.support.parsers import PARSERS

    parse, seeds = PARSERS[name]
    corpus = CACHE / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed{number}").write_bytes(seed)

    def one(content):
        with suppress(gpuwhy.GpuwhyError):
            parse(content)

    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024", "-max_len=16384"]
    atheris.Setup(["fuzz", str(corpus), f"-artifact_prefix={corpus}-", *limits], one)
    atheris.Fuzz()


def in_child(name, seconds):
    command = [sys.executable, "-m", __spec__.name, "--one", name, seconds]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    runs = re.search(r"Done (\d+) runs", done.stderr)
    if done.returncode or not runs:
        print(f"{name}: FAILED\n{done.stdout[-1500:]}{done.stderr[-400:]}", flush=True)
        return False
    print(f"{name}: {int(runs[1]):,} inputs in {seconds} s, no fault", flush=True)
    return True


if __name__ == "__main__":
    if sys.argv[1] == "--one":
        fuzz(*sys.argv[2:])
    from tests.support.parsers import PARSERS

    with ThreadPoolExecutor(int(os.environ.get("FUZZ_JOBS") or os.cpu_count())) as pool:
        sound = list(pool.map(lambda name: in_child(name, sys.argv[1]), sys.argv[2:] or PARSERS))
    sys.exit(not all(sound))
