#!/bin/sh
# Rebuilds the example wheel. Needs nvcc 13.0 and python3. No NVIDIA library is linked in.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
mkdir saxpy saxpy-1.0.dist-info
cp "$here/saxpy.cu" .
nvcc -c -Xcompiler -fPIC -o saxpy.o saxpy.cu \
    -gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]'
c++ -shared -s -o saxpy/libsaxpy.so saxpy.o
echo '"""One CUDA kernel, for gpuwhy to look at."""' >saxpy/__init__.py
printf 'Metadata-Version: 2.1\nName: saxpy\nVersion: 1.0\nLicense: MIT\n' >saxpy-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n' >saxpy-1.0.dist-info/WHEEL
cp "$here/../../LICENSE" saxpy-1.0.dist-info/
# nvcc adds launch code from its headers, which calls for this notice.
echo "This software contains source code provided by NVIDIA Corporation." >saxpy-1.0.dist-info/NOTICE
touch saxpy-1.0.dist-info/RECORD
find saxpy saxpy-1.0.dist-info -type f | sort | sed 's/$/,,/' >saxpy-1.0.dist-info/RECORD
python3 -m zipfile -c "$here/../saxpy-1.0-py3-none-linux_x86_64.whl" saxpy saxpy-1.0.dist-info
