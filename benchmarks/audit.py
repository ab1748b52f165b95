"""`audit` on a large gzip image, beside `tar -tzf` on its layers: python -m benchmarks.audit

The image is a real torch environment without its largest NVIDIA libraries. The licence gate, the
links and the coverage are all on. The image is kept in the test cache.
"""

import hashlib
import json
import tarfile
from pathlib import Path

from isal import igzip

from benchmarks.measure import GPUWHY, compile_gpuwhy, in_turns
from tests.support.corpus import CACHE, torch_site_packages
from tests.support.images import MANIFEST, add_blob, layout_files, write_files

LEFT_OUT = ("libcudnn_engines", "libcublasLt", "libcufft", "libcusolver", "libcusparse", "libnccl")
POLICY = """\
[tool.gpuwhy]
gpus = ["8.0", "8.6", "9.0", "12.0"]
min-driver = "580"
forbid-links = []
max-size = "10 GB"
licences = true
"""


def add_layer(blobs: Path, folders: list[Path]) -> dict[str, object]:
    def wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if any(name in member.name for name in LEFT_OUT) else member

    draft, digest = blobs / "draft", hashlib.sha256()
    with igzip.open(draft, "wb", 3) as packed, tarfile.open(fileobj=packed, mode="w|") as layer:
        for folder in folders:
            layer.add(folder, f"opt/venv/lib/python3.11/site-packages/{folder.name}", filter=wanted)
    with draft.open("rb") as file:
        while chunk := file.read(1 << 22):
            digest.update(chunk)
    size = draft.rename(blobs / digest.hexdigest()).stat().st_size
    media = "application/vnd.oci.image.layer.v1.tar+gzip"
    return {"mediaType": media, "digest": f"sha256:{digest.hexdigest()}", "size": size}


def build(image: Path) -> None:
    (image / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    every = sorted(torch_site_packages().iterdir())
    nvidia = [each for each in every if each.name.startswith("nvidia")]
    parts = nvidia, [each for each in every if each not in nvidia]
    layers = [add_layer(image / "blobs/sha256", part) for part in parts]
    small: dict[str, bytes] = {}
    config = json.dumps({"architecture": "amd64", "os": "linux"}).encode()
    manifest = {
        "schemaVersion": 2,
        "config": add_blob(small, config, "application/vnd.oci.image.config.v1+json"),
        "layers": layers,
    }
    top = add_blob(small, json.dumps(manifest).encode(), MANIFEST)
    write_files(image, {**layout_files(small, [top]), "policy.toml": POLICY.encode()})


def large_image() -> Path:
    image = CACHE / "release" / "large-image"
    if not (image / "policy.toml").exists():
        build(image)
    return image


def main() -> None:
    image = large_image()
    compile_gpuwhy()
    layers = [each for each in (image / "blobs/sha256").iterdir() if each.stat().st_size > 1 << 20]
    report = image.with_name("large-image.json")
    audit = [GPUWHY, "audit", image, "--no-cache", "--policy", image / "policy.toml"]
    listing = ["sh", "-c", 'for layer; do tar -tzf "$layer" || exit 2; done', "sh", *layers]
    # The image fails its audit, as it holds ptxas; the work is the same.
    ours, tar = in_turns([*audit, "--write", f"json={report}"], listing, rounds=2, good=(0, 1))
    (artifact,) = json.loads(report.read_text())["artifacts"]
    files = sum(each["file_count"] for each in artifact["components"])
    print(f"{artifact['unpacked_bytes'] / 1e9:.2f} GB unpacked, {files:,} files")
    print(f"audit {ours}; tar -tzf {tar}; ratio {ours.seconds / tar.seconds:.2f}")


if __name__ == "__main__":
    main()
