#!/bin/sh
# What `make run` shows: the example wheel on three described GPUs. Needs no GPU.
gpuwhy=${1:-gpuwhy}
wheel=examples/saxpy-1.0-py3-none-linux_x86_64.whl
echo "\$ gpuwhy check $wheel --gpu H100 --gpu 5090 --gpu T4"
"$gpuwhy" check "$wheel" --gpu H100 --gpu 5090 --gpu T4
# The wheel has no code for the T4, so the right exit code is 1.
test $? -eq 1
