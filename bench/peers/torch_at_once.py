"""PyTorch's side of compare_at_once.py. It needs the shared folder's timers on the path."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
import torch_breadth
import torch_more
import torch_step
from torch import nn
from torch.nn import functional

Loss = Callable[[nn.Module], torch.Tensor]
Step = Callable[[], torch.Tensor]

SECOND_BIASES = {"lstm": 1024}  # Parameters that PyTorch has and Keras's layout lacks.


def supervised(
    make: Callable[[], nn.Module], shape: tuple[int, ...], channels_last: bool
) -> tuple[nn.Module, Loss]:
    model, x = make(), torch.rand(shape)
    if x.dim() >= 4:
        last = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
        layout = last if channels_last else torch.contiguous_format
        model, x = model.to(memory_format=layout), x.to(memory_format=layout)
    with torch.no_grad():
        output = model(x)
    if output.dim() == 2:
        labels = torch.randint(10, shape[:1])
        return model, lambda m: functional.cross_entropy(m(x), labels)
    targets = torch.rand_like(output)
    return model, lambda m: functional.mse_loss(m(x), targets)


# Those that are timed in both layouts.
ON_IMAGES: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    **{name: pair for name, pair in torch_step.WORKLOADS.items() if name != "mlp"},
    "resnet18": (torch_more.resnet18, (16, 3, 224, 224)),
    "unet": (torch_more.unet, (8, 3, 128, 128)),
    "unet3d": (torch_more.unet3d, (2, 1, 32, 32, 32)),
    "mobilenet": (lambda: torch_breadth.mobilenet()[0], (32, 3, 96, 96)),
}
WORKLOADS: dict[str, list[Callable[[], tuple[nn.Module, Loss]]]] = {
    "mlp": [partial(supervised, torch_step.mlp, torch_step.WORKLOADS["mlp"][1], False)],
    **{name: [make] for name, make in torch_breadth.WORKLOADS.items()},
    **{
        name: [partial(supervised, *pair, layout) for layout in (False, True)]
        for name, pair in ON_IMAGES.items()
    },
}


def describe() -> str:
    blas = torch.__config__.show().partition("BLAS_INFO=")[2].partition(",")[0]
    return f"PyTorch {torch.__version__} with {blas} on {torch.get_num_threads()} threads"


def step_of(model: nn.Module, loss: Loss, capturable: bool) -> Step:
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=capturable)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        value = loss(model)
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def captured(step: Step) -> Step:
    # A capture has to be rehearsed, on a stream other than the default one.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return loss

    return replay


def median_ms(step: Step, seconds: float) -> float:
    times: list[float] = []
    while len(times) < 7 or sum(times[2:]) < seconds:
        start = time.perf_counter()
        step().item()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[2:])


def time_steps(name: str, parameters: int, on_gpu: bool, tf32: bool, seconds: float) -> list[float]:
    """The milliseconds of an eager step, and on a GPU those of a captured one."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    by_layout = []
    for make in WORKLOADS[name]:
        times = []
        for captures in (False, True) if on_gpu else (False,):
            with torch.device("cuda" if on_gpu else "cpu"):
                model, loss = make()
            found = sum(weight.numel() for weight in model.parameters())
            if found != parameters + SECOND_BIASES.get(name, 0):
                raise ValueError(f"PyTorch's {name} has {found} parameters, not {parameters}")
            step = step_of(model, loss, captures)
            times.append(median_ms(captured(step) if captures else step, seconds))
        by_layout.append(times)
    return [min(times) for times in zip(*by_layout, strict=True)]
