"""Times one of torch_step.py's workloads on a GPU, with the whole step captured as a CUDA graph.

It prints one JSON line, as torch_step.py does, and needs that file on PYTHONPATH.
"""

import argparse
import json
import statistics
import time

import torch
from torch.nn import functional
from torch_step import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--mode", choices=["nchw", "nhwc"], default="nhwc")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()

    began = time.perf_counter()
    torch.cuda.set_device(torch.device(args.device).index or 0)
    make, shape = WORKLOADS[args.workload]
    model, x = make().cuda(), torch.rand(shape).cuda()
    if args.mode == "nhwc" and x.dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        x = x.to(memory_format=torch.channels_last)
    if args.workload == "colorizer":
        y, criterion = torch.rand(32, 2, 104, 104).cuda(), functional.mse_loss
    else:
        y, criterion = torch.randint(10, shape[:1]).cuda(), functional.cross_entropy
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=True)

    def descend() -> torch.Tensor:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    # A capture has to be rehearsed, on a stream other than the default one.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            descend()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        latest_loss = descend()
    first_step = time.perf_counter() - began

    times: list[float] = []
    deadline = time.perf_counter() + args.seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        graph.replay()
        latest_loss.item()
        times.append(time.perf_counter() - start)
    result = {
        "peer": f"torch-{torch.__version__}-{args.mode}-graphs",
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "step_ms": 1e3 * statistics.median(times),
        "first_step_s": first_step,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
