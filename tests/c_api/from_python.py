"""Usage: from_python.py LIBRARY SHARED. Trains Keras's own models through ctypes, as Keras did."""

import ctypes as c
import json
import os
import struct
import sys
from pathlib import Path

candor = c.CDLL(sys.argv[1])
oracle = Path(os.environ.get("CANDOR_SHARED") or sys.argv[2]) / "oracle" / "models"
one = c.c_size_t(1)


class Option(c.Structure):
    _fields_ = [("name", c.c_char_p), ("value", c.c_double)]


def get(name, result, *arguments):
    function = getattr(candor, "candor_" + name)
    function.restype = result
    return function(*arguments)


def call(name, *arguments):
    error = c.c_void_p(get(name, c.c_void_p, *arguments))
    if error:
        text = get("error_text", c.c_char_p, error).decode()
        get("error_free", None, error)
        raise RuntimeError(text)


def read_tensors(path):
    content = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    tensors = {}
    for name, entry in json.loads(content[8:start]).items():
        if name == "__metadata__":
            continue
        data = content[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
        shape = (c.c_int64 * len(entry["shape"]))(*entry["shape"])
        dtype = {"F32": 0, "I32": 1, "F64": 4, "I64": 5}[entry["dtype"]]
        tensors[name] = c.c_void_p()
        rank, size = c.c_size_t(len(shape)), c.c_size_t(len(data))
        call("tensor_create", dtype, shape, rank, data, size, c.byref(tensors[name]))
    return tensors


def floats_of(tensor):
    count = get("tensor_bytes", c.c_size_t, tensor) // 4
    return get("tensor_data", c.POINTER(c.c_float), tensor)[:count]


def expect_predictions(model, x, expected):
    result = c.c_void_p()
    call("model_predict", model, c.byref(x), one, None, c.c_size_t(0), c.byref(result), one)
    for actual, wanted in zip(floats_of(result), floats_of(expected), strict=True):
        assert abs(actual - wanted) <= 1e-4 * (1 + abs(wanted)), (actual, wanted)


def check(file):
    case = read_tensors(file.with_suffix(".safetensors"))
    model = c.c_void_p()
    call("model_load", bytes(file), c.byref(model))
    expect_predictions(model, case["x"], case["predict_before"])
    settings = {"batch_size": 16, "epochs": 3, "shuffle": 0, "validation_split": 0.2, "verbose": 0}
    options = (Option * len(settings))(*((key.encode(), value) for key, value in settings.items()))
    x, y = c.byref(case["x"]), c.byref(case["y"])
    call("model_fit", model, x, one, y, one, options, c.c_size_t(len(options)), None)
    expect_predictions(model, case["x"], case["predict_after"])
    get("model_free", None, model)


if not oracle.is_dir():
    print(f"skipped: there is no {oracle}")
    sys.exit(77)
files = sorted(oracle.glob("*.keras"))
assert files
for file in files:
    check(file)
try:
    call("model_load", b"absent.keras", c.byref(c.c_void_p()))
except RuntimeError as error:
    assert "file-missing" in str(error)
else:
    raise AssertionError("an absent file was loaded")
