"""Prints, as JSON, what pynvml answers to each expression. `gpu` is the last device."""

import ctypes
import json
import sys

import pynvml


def answer(expression, names):
    try:
        return eval(expression, names)
    except pynvml.NVMLError as error:
        return f"error {error.value}"


pynvml.nvmlInit()
names = {**vars(pynvml), "ctypes": ctypes}
names["gpu"] = pynvml.nvmlDeviceGetHandleByIndex(pynvml.nvmlDeviceGetCount() - 1)
print(json.dumps([answer(expression, names) for expression in sys.argv[1:]]))
