#!/usr/bin/env python3
"""Times every workload's training step beside this Python's own PyTorch, in a few minutes.

It is for a GPU, or a large machine that is at hand only briefly: where compare.py starts a process
for each timing, this starts one for Candor and keeps PyTorch in its own. So it reports no memory.
PyTorch is eager, in the faster of its layouts, and on a GPU is also captured as a CUDA graph.
The networks are those of the shared folder's timers, at CANDOR_SHARED or ../shared.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("CANDOR_SHARED") or ROOT.parent / "shared")
BENCHMARKS = {"float32": "train_step", "tf32": "train_step_tf32"}


def time_candor(
    args: argparse.Namespace, precision: str, workloads: list[str]
) -> dict[str, tuple[float, int]]:
    """Each workload's median milliseconds and number of parameters, but for those that fail."""
    repetitions = 3
    command = [
        str(args.bench),
        f"--benchmark_filter=^{BENCHMARKS[precision]}/({'|'.join(workloads)})/",
        f"--benchmark_min_time={args.seconds / repetitions}",
        f"--benchmark_repetitions={repetitions}",
        "--benchmark_format=json",
        f"--device={args.device}",
    ]
    process = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    timed: dict[str, tuple[float, int]] = {}
    if process.returncode != 0:
        for name in workloads if len(workloads) > 1 else []:
            timed |= time_candor(args, precision, [name])
        return timed
    report = json.loads(process.stdout)
    print(f"{precision}: Candor on {report['context']['candor']}")
    for name in workloads:
        runs = [
            run
            for run in report["benchmarks"]
            if run["run_type"] == "iteration" and run["name"].split("/")[1] == name
        ]
        timed[name] = statistics.median(run["real_time"] for run in runs), runs[0]["parameters"]
    return timed


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["gpu:0", "cpu:0"], default="gpu:0")
    parser.add_argument("--workloads", nargs="+", help="by default, all")
    parser.add_argument("--precisions", nargs="+", choices=list(BENCHMARKS))
    parser.add_argument("--seconds", type=float, default=1, help="the least time for each timing")
    parser.add_argument("--bench", type=Path, default=ROOT / "build" / "bench" / "candor_bench")
    parser.add_argument("--timers", type=Path, default=SHARED / "peers", help="the timers' folder")
    args = parser.parse_args(arguments)
    if not (args.timers / "torch_step.py").is_file():
        parser.error(f"the peers' timers are not in {args.timers}; set CANDOR_SHARED or --timers")
    sys.path[:0] = [str(args.timers), str(ROOT / "bench" / "peers")]
    import torch_at_once as peer  # It needs that path.

    args.workloads = args.workloads or list(peer.WORKLOADS)
    if unknown := set(args.workloads) - set(peer.WORKLOADS):
        parser.error(f"there is no {min(unknown)}; choose from {', '.join(peer.WORKLOADS)}")
    on_gpu = args.device != "cpu:0"
    failed = []
    for precision in args.precisions or (list(BENCHMARKS) if on_gpu else ["float32"]):
        ours = time_candor(args, precision, args.workloads)
        failed += [f"Candor's {name} in {precision}" for name in args.workloads if name not in ours]
        print(f"beside {peer.describe()}; milliseconds, and Candor's speed-up")
        print(f"{'':<14}{'Candor':>10}{'eager':>10}{'':>9}" + (f"{'graph':>10}" if on_gpu else ""))
        for name, (step_ms, parameters) in ours.items():
            try:
                theirs = peer.time_steps(
                    name, parameters, on_gpu, precision == "tf32", args.seconds
                )
            except RuntimeError as error:
                failed.append(f"PyTorch's {name} in {precision}: {error}")
                theirs = []
            cells = "".join(f"{ms:>10.4g}{ms / step_ms:>8.2f}x" for ms in theirs)
            print(f"{name:<14}{step_ms:>10.4g}{cells}", flush=True)
    for failure in failed:
        print(f"failed: {failure}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
