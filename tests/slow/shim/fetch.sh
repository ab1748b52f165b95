#!/bin/sh
# Unpacks Debian's NVML clients and an aarch64 emulator under $1, and makes a bare root there.
# The clients are never installed: that would bring a real NVML.
set -eu
mkdir -p "$1"
cd "$1"

if [ ! -d unpacked ]; then
    rm -rf apt
    mkdir -p apt/lists/partial apt/archives/partial apt/unpacked
    cd apt
    echo "deb http://deb.debian.org/debian bookworm main contrib non-free non-free-firmware" >sources.list
    set -- -qq -oDir::Etc::SourceList="$PWD/sources.list" -oDir::Etc::SourceParts=/dev/null \
        -oDir::State::Lists="$PWD/lists" -oDir::Cache="$PWD" -oAPT::Sandbox::User=root
    apt-get "$@" update
    apt-get "$@" download nvidia-smi nvtop libnvidia-ml1 libncursesw6 qemu-user-static libc6-arm64-cross
    for package in *.deb; do dpkg -x "$package" unpacked; done
    cd ..
    mv apt/unpacked .
    rm -r apt
fi

if [ ! -f root.tar ] && [ "$(id -u)" = 0 ]; then
    command -v mmdebstrap >/dev/null || { apt-get update -qq && apt-get install -y -qq mmdebstrap; }
    mmdebstrap --quiet --variant=essential --include=python3 bookworm partial.tar
    mv partial.tar root.tar
fi
