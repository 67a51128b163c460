"""Times PyTorch on what torch_step.py lacks: three more networks, and inference on resnet20.

It prints one JSON line, as torch_step.py does, and needs that file on PYTHONPATH.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
import torch_step
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch_step import Residual, conv_bn, relu


def resnet18() -> nn.Module:
    layers, cin = [conv_bn(3, 64, 7, 2), relu(), nn.MaxPool2d(3, 2, 1)], 64
    for cout in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = cout // cin
        body = nn.Sequential(conv_bn(cin, cout, 3, stride), relu(), conv_bn(cout, cout, 3))
        layers.append(Residual(body, nn.Identity() if stride == 1 else conv_bn(cin, cout, 1, 2)))
        cin = cout
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))


def twice(cin: int, cout: int) -> nn.Module:
    return nn.Sequential(conv_bn(cin, cout, 3), relu(), conv_bn(cout, cout, 3), relu())


class UNetLevel(nn.Module):  # type: ignore[misc]
    def __init__(self, cin: int, width: int) -> None:
        super().__init__()
        wider = 2 * width
        below = twice(width, wider) if wider == 128 else UNetLevel(width, wider)
        self.down = twice(cin, width)
        self.below = nn.Sequential(nn.MaxPool2d(2), below, nn.ConvTranspose2d(wider, width, 2, 2))
        self.up = twice(wider, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip = self.down(x)
        return self.up(torch.cat([skip, self.below(skip)], 1))


def twice3d(cin: int, cout: int) -> nn.Module:
    layers = []
    for width in (cin, cout):
        layers += [nn.Conv3d(width, cout, 3, padding=1, bias=False), nn.BatchNorm3d(cout), relu()]
    return nn.Sequential(*layers)


class UNet3dLevel(nn.Module):  # type: ignore[misc]
    def __init__(self, cin: int, width: int) -> None:
        super().__init__()
        wider = 2 * width
        below = twice3d(width, wider) if wider == 64 else UNet3dLevel(width, wider)
        self.down = twice3d(cin, width)
        self.below = nn.Sequential(nn.MaxPool3d(2), below, nn.ConvTranspose3d(wider, width, 2, 2))
        self.up = twice3d(wider, width)

    forward = UNetLevel.forward


def unet() -> nn.Module:
    return nn.Sequential(UNetLevel(3, 16), nn.Conv2d(16, 1, 1))


def unet3d() -> nn.Module:
    return nn.Sequential(UNet3dLevel(1, 16), nn.Conv3d(16, 1, 1))


def fold_batch_norms(model: nn.Module) -> None:
    """What a careful user would do before inference."""
    for block in list(model.eval().modules()):
        if isinstance(block, nn.Sequential) and isinstance(block[-1], nn.BatchNorm2d):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()


def prepare(workload: str, mode: str) -> tuple[Callable[[], object], int]:
    """Returns the call to time, and the parameter count."""
    if workload == "resnet18":
        model, x = resnet18(), torch.rand(16, 3, 224, 224)
        y, criterion = torch.randint(10, (16,)), functional.cross_entropy
    elif workload == "unet":
        model, x = unet(), torch.rand(8, 3, 128, 128)
        y, criterion = torch.rand(8, 1, 128, 128), functional.mse_loss
    elif workload == "unet3d":
        model = unet3d()
        x, y = torch.rand(2, 1, 32, 32, 32), torch.rand(2, 1, 32, 32, 32)
        criterion = functional.mse_loss
    else:
        model, x = torch_step.resnet20(), torch.rand(int(workload), 3, 32, 32)
    parameters = sum(weight.numel() for weight in model.parameters())
    if workload.isdigit():
        fold_batch_norms(model)
    if mode != "nchw":
        layout = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
        model, x = (part.to(memory_format=layout) for part in (model, x))
    forward = torch.compile(model) if mode == "compile" else model
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def predict() -> object:
        with torch.inference_mode():
            return forward(x).softmax(1)

    def step() -> object:
        optimizer.zero_grad()
        loss = criterion(forward(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return predict if workload.isdigit() else step, parameters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", help="resnet18, unet, unet3d, or how many images to predict")
    parser.add_argument("--mode", choices=["nchw", "nhwc", "compile"], default="nhwc")
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()
    call, parameters = prepare(args.workload, args.mode)
    times: list[float] = []
    while len(times) < 7 or sum(times[2:]) < args.seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    result = {
        "peer": f"torch-{torch.__version__}-{args.mode}",
        "parameters": parameters,
        "step_ms": 1e3 * statistics.median(times[2:]),
        "first_step_s": times[0],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
