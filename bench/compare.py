#!/usr/bin/env python3
"""Times Candor's training step beside PyTorch's and Keras's, and prints ratios and peak memory.

With --suite mirrored it times one replica for each core, beside DistributedDataParallel on Gloo and
TensorFlow's MirroredStrategy; with --suite all_reduce, one sum among them, beside Gloo's.
With --suite untuned it times three more networks, and with --suite predict inference on resnet20
for two batch sizes, beside PyTorch. With --suite sequences it times transformers and an LSTM beside
PyTorch, with --suite breadth six other kinds of network, and with --suite transformers fine-tuning
MiniLM and decoding with distilgpt2, beside that library. With --suite latency it times a
Predictor on one example, beside ONNX Runtime. --suite gpu runs compare_at_once.py.

The peers' timers, torch_step.py and keras_step.py, are read from the shared folder. The peers are
installed from PyPI into Candor's cache. Run it on an otherwise idle machine.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import compare_at_once

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "candor" / "peers"
WORKLOADS = ["mlp", "colorizer", "convnet", "resnet20", "resnet50"]
SECOND_BIASES = {"lstm": 1024}  # Parameters that PyTorch has and Keras's layout lacks.
PACKAGES = {
    "torch": ["torch", "numpy"],
    "keras": ["keras", "tensorflow", "jax"],
    "onnxruntime": ["onnxruntime", "onnxscript", "torch", "transformers"],
    "pandas": ["pandas"],
    "transformers": ["torch", "transformers"],
}
# PyTorch loads much of itself only when an optimizer is made.
IDLE = {"torch": "import torch; torch.optim.Adam([torch.zeros(1)], fused=True)"}


@dataclass(frozen=True)
class Peer:
    family: str
    mode: str
    backend: str = ""


@dataclass(frozen=True)
class Suite:
    benchmark: str
    workloads: list[str]
    peers: dict[str, Peer]
    timer: str = "step"  # The shared folder's, or one in bench/peers.

    @property
    def on_replicas(self) -> bool:
        return self.timer == "mirrored"


TORCH = {f"torch-{mode}": Peer("torch", mode) for mode in ("nchw", "nhwc", "compile")}
EAGER_AND_COMPILED = {f"torch-{mode}": Peer("torch", mode) for mode in ("eager", "compile")}
SUITES = {
    "single": Suite(
        "train_step",
        WORKLOADS,
        {
            **TORCH,
            "keras-tensorflow": Peer("keras", "graph", "tensorflow"),
            "keras-tensorflow-xla": Peer("keras", "xla", "tensorflow"),
            "keras-jax": Peer("keras", "xla", "jax"),
        },
    ),
    "mirrored": Suite(
        "train_step_mirrored",
        WORKLOADS,
        {
            "torch-nchw": Peer("torch", "nchw"),
            "torch-nhwc": Peer("torch", "nhwc"),
            "keras-tensorflow": Peer("keras", "graph", "tensorflow"),
        },
        "mirrored",
    ),
    "untuned": Suite("train_step", ["resnet18", "unet", "unet3d"], TORCH, "more"),
    "sequences": Suite(
        "train_step",
        ["gpt", "gpt_long", "gpt_long_dropout", "lstm"],
        EAGER_AND_COMPILED,
        "sequences",
    ),
    "breadth": Suite(
        "train_step",
        ["mobilenet", "tcn", "wide_mlp", "policy", "pinn", "recommender"],
        EAGER_AND_COMPILED,
        "sequences",
    ),
    "predict": Suite("predict", ["1", "128"], TORCH, "more"),
    "latency": Suite(
        "latency",
        ["resnet20", "resnet18", "mobilenet", "minilm", "policy"],
        {"onnxruntime": Peer("onnxruntime", "bound")},
        "latency",
    ),
    "transformers": Suite(
        "transformers",
        ["minilm", "distilgpt2"],
        {f"transformers-{mode}": Peer("transformers", mode) for mode in ("sdpa", "eager")},
        "hub",
    ),
    "all_reduce": Suite(
        "all_reduce",
        [str(1 << bits) for bits in (2, 16, 20, 26)],
        {"gloo": Peer("torch", "nchw")},
        "mirrored",
    ),
}


@dataclass(frozen=True)
class Result:
    name: str
    parameters: int
    step_ms: float
    first_step_s: float
    peak_mib: int


class TimerFailed(Exception):
    pass


def run(command: list[str], env: dict[str, str] | None = None) -> tuple[str, int]:
    """Returns a command's output and its peak memory in MiB, measured alike for every contender."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=env
        )
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            raise TimerFailed(f"{' '.join(command)} failed:\n{(output + errors.read())[-2000:]}")
    return output, usage.ru_maxrss // 1024


def python_for(family: str) -> Path:
    environment = CACHE / family
    python = environment / "bin" / "python"
    installed = environment / "installed"
    if not installed.exists():
        print(f"installing {', '.join(PACKAGES[family])} into {environment}", file=sys.stderr)
        if importlib.util.find_spec("ensurepip") is None:
            sys.exit("that needs Python's venv module: apt-get install python3-venv")
        venv.create(environment, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES[family]], check=True)
        installed.touch()
    return python


@cache
def idle_mib(peer: Peer) -> int:
    """What its Python takes once it has loaded its library, and before it has computed."""
    load = IDLE.get(peer.family, f"import {peer.family}")
    settings = {"KERAS_BACKEND": peer.backend, "CUDA_VISIBLE_DEVICES": ""}
    return run([str(python_for(peer.family)), "-c", load], {**os.environ, **settings})[1]


def time_peer(peer: Peer, suite: Suite, workload: str, timers: Path, seconds: float) -> Result:
    folder = timers if suite.timer == "step" else ROOT / "bench" / "peers"
    timer = folder / f"{peer.family}_{suite.timer}.py"
    command = [str(python_for(peer.family)), "-B", str(timer), workload]
    settings = {
        "KERAS_BACKEND": peer.backend,
        "PYTHONPATH": str(timers),
        "CUDA_VISIBLE_DEVICES": "",
    }
    output, peak = run(
        [*command, "--mode", peer.mode, "--seconds", str(seconds)], {**os.environ, **settings}
    )
    line = json.loads(output.splitlines()[-1])
    return Result(line["peer"], line["parameters"], line["step_ms"], line["first_step_s"], peak)


def time_candor(bench: Path, suite: Suite, workload: str, seconds: float) -> Result:
    repetitions = 5  # The peers report medians too.
    output, peak = run(
        [
            str(bench),
            f"--benchmark_filter=^{suite.benchmark}/{workload}/",
            f"--benchmark_min_time={seconds / repetitions}",
            f"--benchmark_repetitions={repetitions}",
            "--benchmark_format=json",
        ]
    )
    report = json.loads(output)
    runs = [entry for entry in report["benchmarks"] if entry["run_type"] == "iteration"]
    return Result(
        "candor " + report["context"]["candor_replicas" if suite.on_replicas else "candor"],
        int(runs[0].get("parameters", 0)),
        statistics.median(entry["real_time"] for entry in runs),
        runs[0].get("first_step_s", 0),
        peak,
    )


def time_in_rounds(
    timers: dict[str, Callable[[], Result]], rounds: int, second_biases: int
) -> dict[str, list[Result]]:
    """Times the contenders in turn, so that a machine's drift falls on all of them alike."""
    results: dict[str, list[Result]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name in list(results):
            try:
                results[name].append(timers[name]())
                found, ours = results[name][0].parameters, results["candor"][0].parameters
                if name != "candor" and found != ours + second_biases:
                    raise TimerFailed(f"it has {found} parameters, not {ours}")
            except TimerFailed as failure:
                if name == "candor":
                    raise
                print(f"  {name} was not timed: {failure}", flush=True)
                del results[name]
    return results


def compare(suite: Suite, workload: str, args: argparse.Namespace) -> bool:
    """Prints one workload's table. Returns whether every peer was timed on the same network."""
    print(f"{workload:<62}{'step ms':>10}{'ratio (range)':>22}{'first step s':>14}{'peak MiB':>10}")
    timers = {"candor": partial(time_candor, args.bench, suite, workload, args.seconds)}
    if suite is SUITES["mirrored"]:
        single = SUITES["single"]
        timers["one device"] = partial(time_candor, args.bench, single, workload, args.seconds)
    for name in args.peers:
        if (workload, name) == ("pinn", "torch-compile"):
            continue  # It has no second derivatives.
        peer = suite.peers[name]
        timers[name] = partial(time_peer, peer, suite, workload, args.timers, args.seconds)
    results = time_in_rounds(dict(timers), args.rounds, SECOND_BIASES.get(workload, 0))

    speed_ups = {}
    for name, runs in results.items():
        pairs = zip(runs, results["candor"], strict=True)
        ratios = [theirs.step_ms / ours.step_ms for theirs, ours in pairs]
        speed_ups[name] = statistics.median(ratios)
        print(
            f"  {runs[0].name:<60}{statistics.median(run.step_ms for run in runs):>10.4g}"
            f"{speed_ups[name]:>9.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"
            f"{runs[0].first_step_s:>14.2f}{runs[0].peak_mib:>10}"
        )
    if peers := [name for name in args.peers if name in results]:
        fastest = min(peers, key=speed_ups.__getitem__)
        ours, theirs = results["candor"][0].peak_mib, results[fastest][0].peak_mib
        print(
            f"  => {speed_ups[fastest]:.2f}x the speed of {results[fastest][0].name}, "
            f"in {ours} MiB against its {theirs - idle_mib(suite.peers[fastest])} "
            "beyond its idle libraries\n",
            flush=True,
        )
    return len(results) == len(timers)


def main() -> int:
    shared = Path(os.environ.get("CANDOR_SHARED") or ROOT.parent / "shared")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=[*SUITES, "gpu"], default="single")
    parser.add_argument("--workloads", nargs="+", help="by default, all of the suite's")
    parser.add_argument("--peers", nargs="+", help="by default, all of the suite's")
    parser.add_argument("--seconds", type=float, default=5, help="the least time for each timing")
    parser.add_argument("--rounds", type=int, default=1, help="how often to time each, in turn")
    parser.add_argument("--bench", type=Path, default=ROOT / "build" / "bench" / "candor_bench")
    parser.add_argument("--timers", type=Path, default=shared / "peers", help="the timers' folder")
    args = parser.parse_args()
    if args.suite == "gpu":
        given = [f"--{name}={getattr(args, name)}" for name in ("seconds", "bench", "timers")]
        return compare_at_once.main(given + ["--workloads", *(args.workloads or WORKLOADS)])
    suite = SUITES[args.suite]
    args.workloads = args.workloads or suite.workloads
    args.peers = args.peers or list(suite.peers)
    for chosen, known in ((args.workloads, suite.workloads), (args.peers, list(suite.peers))):
        if unknown := set(chosen) - set(known):
            parser.error(f"this suite has no {min(unknown)}; choose from {', '.join(known)}")
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if not args.bench.is_file():
        parser.error(f"there is no {args.bench}; build it with ./run test")
    if not (args.timers / "torch_step.py").is_file():
        parser.error(f"the peers' timers are not in {args.timers}; set CANDOR_SHARED or --timers")

    for family in sorted({suite.peers[name].family for name in args.peers}):
        python_for(family)  # Installed first, so that no download runs beside a timing.
    try:
        complete = [compare(suite, workload, args) for workload in args.workloads]
    except TimerFailed as failure:
        print(failure, file=sys.stderr)
        return 1
    return 0 if all(complete) else 1


if __name__ == "__main__":
    sys.exit(main())
