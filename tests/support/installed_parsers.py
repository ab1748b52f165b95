"""The parsers of what is installed and of its settings, as in parsers.py."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

from gpuwhy.commands.check.build import arch_lists, parse
from gpuwhy.commands.check.build.model import HostCompiler
from gpuwhy.facts import ldso
from gpuwhy.fetch.index.lists import from_text
from gpuwhy.fetch.index.settings import load_settings
from gpuwhy.fetch.registry.logins import stored_login
from gpuwhy.formats import elf, pe, symbols
from gpuwhy.formats.constants import strings_in
from gpuwhy.formats.linkage import linkage_of
from gpuwhy.formats.python_source import unconditional_imports
from gpuwhy.formats.source import InMemory
from gpuwhy.formats.text import decode_utf8
from gpuwhy.judge.check import judge_machine
from gpuwhy.model.errors import FormatError
from gpuwhy.model.machine import Driver, Gpu, Machine
from gpuwhy.software.contents import Contents
from gpuwhy.software.environment.find import in_folder
from gpuwhy.software.environment.installation import Installation
from gpuwhy.tree.base import ListedTree
from gpuwhy.tree.linker import configured_folders
from tests.support.bundles import bundled, unbundled
from tests.support.environments import shared, windows_dll
from tests.support.fake_host import ld_cache

MACHINE = Machine(
    driver=Driver(version="550"), gpus=(Gpu(compute_capability="9.0"),), platform="linux-x86_64"
)


def _linkage(content):
    data = InMemory(content)
    if content.startswith(elf.MAGIC):
        file = elf.Elf(data)
        symbols.defined_versions(file)
        symbols.ElfSymbols(file).defines("g")
        symbols.ElfSymbols(file).imports()
    elif content.startswith(b"MZ"):
        symbols.PeSymbols(pe.Pe(data)).defines("g")
        symbols.pe_imports(pe.Pe(data))
    else:
        ldso.parse_ld_cache(content, "x86_64")
        ldso.built_in_folders(content)
        entries = ldso.preloaded({}, decode_utf8(content))
        list(ldso.expanded(entries, "/a", "x86_64"))
        configured_folders(ListedTree({"etc/a.conf": content}), ["/etc/a.conf"])
        return
    linkage_of("a.so", data)
    strings_in(data, rb"release \d+")


def _linkage_seeds():
    wants = ("libc.so.6", "GLIBC_2.34")
    return [
        shared(imports=["f"], exports=["g"], wants=wants, versions=["A_1"], data=b"release 12"),
        windows_dll(imports={"a.dll": ["f"]}, exports=["g", "h"]),
        ld_cache(["/lib/liba.so.1", "/opt/glibc-hwcaps/x86-64-v3/liba.so.1"]),
        b"include *.conf\n/opt/a # b\n$ORIGIN/${LIB}:/lib64/\0/usr/lib64/\0\0",
    ]


def _installed(content):
    list(unconditional_imports(decode_utf8(content)))
    files = {
        path if path.startswith("/") else f"/env/lib/python3.12/site-packages/{path}": data
        for path, data in unbundled(content).items()
        if not {"", ".", ".."} & set(path.removeprefix("/").split("/"))  # as no folder holds
    }
    tree = ListedTree(files)

    def scan(paths):
        binaries = []
        for path in paths:
            with suppress(FormatError):
                binaries.append(linkage_of(path, InMemory(files[path])))
        return Contents(binaries=tuple(filter(None, binaries)))

    if environment := in_folder(tree, "/env", {}):
        software = Installation(tree, environment, scan).software("env", base="/env")
        judge_machine(MACHINE, [software])


def _package(name, version, files, requires=""):
    info = f"{name}-{version}.dist-info"
    record = "".join(f"{path},sha256=AA,{len(data)}\n" for path, data in files.items())
    metadata = f"Name: {name}\nVersion: {version}\nRequires-Dist: {requires or 'numpy'}\n"
    return {**files, f"{info}/METADATA": metadata, f"{info}/RECORD": record + '"a,b.so",,\n'}


def _installed_seeds():
    venv = {"/env/pyvenv.cfg": "home = /usr/bin\nversion = 3.12.3\n"}
    source = '"""a"""\nfrom . import (_C, # b\n c)\nimport torch, os.path as p\nCDLL("libcuda.so")'
    app = {"app/__init__.py": source, "app/_C.so": shared(needed=["libcudart.so.12"])}
    version = "__version__ = '2.7.0+cu128'\ncuda: str = '12.8'\n"
    conda = {"depends": ["__cuda >=12"], "files": ["lib/python3.12/site-packages/a/b.py"]}
    finder = {"__editable___e_finder.py": "MAPPING = {'e': '/src/e'}\n", "e.pth": "/src\n"}
    editable = {"e-1.dist-info/direct_url.json": "{}", "/src/e/__init__.py": ""}
    seeds = [
        venv
        | _package("app", "1.0", app, "torch[a]>=2.7,<3; python_version > '3.9'")
        | _package("torch", "2.7.0", {"torch/version.py": version}),
        {"/env/conda-meta/a-1.0-cuda126_0.json": json.dumps(conda), "a/b.py": "import c"}
        | {"b-1.egg-info/PKG-INFO": "Name: b\n", "b-1.egg-info/top_level.txt": "b\n"},
        venv | _package("e", "1", finder) | editable,
    ]
    return list(map(bundled, seeds))


_SETTINGS = {
    "pip.conf": "[global]\nindex-url = https://u:p@index.example/simple\ntimeout = 5\n"
    "extra-index-url =\n  http://[::1]:8/a\n  ./wheels\ntrusted-host = index.example\n",
    "uv.toml": 'find-links = ["a"]\n[pip]\ntorch-backend = "cu128"\n[[index]]\nname = "a"\n'
    'url = "https://index.example/a"\ndefault = true\n[sources]\nb = {index = "a"}\n',
    "credentials.toml": '[[credential]]\nservice = "https://index.example"\npassword = "p"\n',
    "netrc": "machine index.example login u password p\n",
    "config.json": '{"auths": {"https://registry.example/v2/": {"auth": "dTpw"}}}',
    "environment.yml": "name: a\ndependencies:\n- python=3.12\n- conda-forge::cudnn>=9\n"
    "- pip:\n  - torch==2.9.1\n",
}


def _settings(content):
    files = unbundled(content)
    # A requirements line that starts with a dash may name another file, or an address.
    with mock.patch("gpuwhy.fetch.index.requirements.read_document", return_value=""):
        from_text("environment.yml", decode_utf8(files.pop("environment.yml", b"")), None)
    with tempfile.TemporaryDirectory() as folder:
        for name in files.keys() & _SETTINGS:
            Path(folder, name).write_bytes(files[name])
        places = ("HOME", "PATH", "DOCKER_CONFIG", "UV_CREDENTIALS_DIR", "XDG_CONFIG_DIRS")
        env = {"PIP_CONFIG_FILE": f"{folder}/pip.conf", "NETRC": f"{folder}/netrc"}
        with mock.patch.dict(os.environ, env | dict.fromkeys(places, folder), clear=True):
            stored_login("registry.example", "a/b")
            load_settings(project=folder)[1].logins.header_for("https://index.example/a")


def _build(content):
    text = decode_utf8(content)
    parse.described_compiler(HostCompiler(name="cc"), text)
    parse.profile_settings(text, {"_HERE_": "/a"})
    parse.without_host(parse.words_of(text))
    for read in (
        *(parse.nvcc_release, parse.wrapped_programs, parse.accepted_compilers),
        *(parse.throwing_math, parse.runtime_release, parse.library_headers, parse.first_errors),
    ):
        read(text)
    torch = parse.described_torch(text, text, text)
    for builder in ("torch", "cmake"):
        arch_lists.is_accepted(builder, text.partition("\n")[0], (12, 8), torch)


_OF_A_BUILD = [
    b"""7.5;Ampere 9.0a+PTX
__version__ = '2.9.1+cu128'
cuda: str = '12.8'
MINIMUM_GCC_VERSION = (5, 0, 0)
CUDA_GCC_VERSIONS: VersionMap = {'11.0': (MINIMUM_GCC_VERSION, (10, 0)), '12.8': ((6, 0), (15, 0))}
named_arches = OrderedDict([('Ampere', '8.0;8.6+PTX')])
supported_arches = ['7.5', '8.0', '8.6', '9.0a'] -std=c++17
""",
    b"""75-real;90a;120f-virtual
Cuda compilation tools, release 12.8, V12.8.93
#define __GNUC__ 12
#define __GLIBC__ 2
#define CUDART_VERSION 12080
#include <...> search starts here:
 /usr/include
End of search list.
LIBRARY_PATH=/usr/lib:/lib
Microsoft (R) C/C++ Optimizing Compiler Version 19.44.35207
""",
    b"""native
TOP = $(_HERE_)/..
PATH += $(TOP)/nvvm/bin:
exec /usr/lib/cuda/bin/nvcc -ccbin=g++ "$@"
#if __GNUC__ > 14 /* a */
#error -- unsupported GNU version!
extern double cospi(double x);
#include <cublas_v2.h>
""",
]
INSTALLED_PARSERS = {
    "linkage": (_linkage, _linkage_seeds),
    "installed": (_installed, _installed_seeds),
    "settings": (_settings, lambda: [bundled({name: text}) for name, text in _SETTINGS.items()]),
    "build": (_build, lambda: _OF_A_BUILD),
}
