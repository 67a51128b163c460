"""Times PyTorch's DistributedDataParallel on Gloo, with one process for each core.

It prints one JSON line, as torch_step.py does, and needs that file on PYTHONPATH for the networks.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
import torch_step
from torch.nn import functional


def training_step(workload: str, mode: str) -> tuple[Callable[[], object], int]:
    """Returns the step on this process's rows of the global batch, and the parameter count."""
    make, (batch, *example) = torch_step.WORKLOADS[workload]
    rows = batch // dist.get_world_size()
    model, x = make(), torch.rand(rows, *example)
    if mode == "nhwc" and x.dim() == 4:
        model, x = (part.to(memory_format=torch.channels_last) for part in (model, x))
    if workload == "colorizer":
        y, criterion = torch.rand(rows, 2, 104, 104), functional.mse_loss
    else:
        y, criterion = torch.randint(10, (rows,)), functional.cross_entropy
    # Its fastest settings. Candor too leaves each replica its own BatchNorm statistics.
    mirrored = torch.nn.parallel.DistributedDataParallel(
        model, broadcast_buffers=False, gradient_as_bucket_view=True, static_graph=True
    )
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def step() -> object:
        optimizer.zero_grad()
        loss = criterion(mirrored(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step, sum(weight.numel() for weight in model.parameters())


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def work(rank: int, size: int, store: str, args: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=size)
    if args.workload.isdigit():
        terms = torch.zeros(int(args.workload) // 4)
        name, parameters = "gloo", 0
        step: Callable[[], object] = partial(dist.all_reduce, terms)
    else:
        name = f"ddp-{args.mode}"
        step, parameters = training_step(args.workload, args.mode)
    first = seconds_for(step)
    step()
    # All must make the same number of steps.
    count = torch.tensor(max(5, int(args.seconds / seconds_for(step))))
    dist.broadcast(count, 0)
    times = [seconds_for(step) for _ in range(count.item())]
    if rank == 0:
        result = {
            "peer": f"torch-{torch.__version__}-{name}",
            "parameters": parameters,
            "step_ms": 1e3 * statistics.median(times),
            "first_step_s": first,
        }
        print(json.dumps(result))
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", help="a network, or the number of bytes to all-reduce")
    parser.add_argument("--mode", choices=["nchw", "nhwc"], default="nhwc")
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    size = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(work, (size, f"{folder}/store", args), size)


if __name__ == "__main__":
    main()
