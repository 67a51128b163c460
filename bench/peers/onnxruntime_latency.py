"""Times ONNX Runtime on one example, for a network that PyTorch exports, and prints one JSON line.

It needs the shared folder's timers on PYTHONPATH. The file is exported once, into this Python's
environment, by a process of its own, so the timed one holds only ONNX Runtime and NumPy.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

SHAPES = {
    "resnet20": (1, 3, 32, 32),
    "resnet18": (1, 3, 224, 224),
    "mobilenet": (1, 3, 224, 224),
    "policy": (1, 17),
    "minilm": (1, 64),
}


def export(workload: str, path: Path) -> None:
    import torch
    import torch_breadth
    import torch_more
    import torch_step
    import transformers

    if workload == "minilm":
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, intermediate_size=1536
        )
        model = transformers.BertModel(config, add_pooling_layer=False)
        x = torch.randint(1, 30_000, SHAPES[workload])
    else:
        makers = {
            "resnet20": torch_step.resnet20,
            "resnet18": torch_more.resnet18,
            "mobilenet": lambda: torch_breadth.mobilenet()[0],
            "policy": lambda: torch_breadth.policy()[0],
        }
        model = torch.nn.Sequential(makers[workload](), torch.nn.Softmax(1))
        x = torch.rand(SHAPES[workload])
    partial = path.with_suffix(".partial")
    torch.onnx.export(model.eval(), (x,), partial, external_data=False, verbose=False)
    partial.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=list(SHAPES))
    parser.add_argument("--mode", choices=["bound"], default="bound")
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()
    path = Path(sys.prefix) / f"{args.workload}.onnx"
    if not path.exists():
        exporter = multiprocessing.Process(target=export, args=(args.workload, path))
        exporter.start()
        exporter.join()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    draws = np.random.default_rng(0).random(SHAPES[args.workload], np.float32)
    x = (1 + 30_000 * draws).astype(np.int64) if args.workload == "minilm" else draws
    # Bound beforehand, which spares it Python's conversions.
    binding = session.io_binding()
    binding.bind_cpu_input(session.get_inputs()[0].name, x)
    binding.bind_output(session.get_outputs()[0].name)
    times: list[float] = []
    deadline = time.perf_counter() + args.seconds
    while len(times) < 7 or time.perf_counter() < deadline:
        start = time.perf_counter()
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    line = {
        "peer": f"onnxruntime-{onnxruntime.__version__}",
        "parameters": 0,  # Folding the batch norms has changed their number.
        "step_ms": 1e3 * statistics.median(times[2:]),
        "first_step_s": times[0],
    }
    print(json.dumps(line))


if __name__ == "__main__":
    main()
