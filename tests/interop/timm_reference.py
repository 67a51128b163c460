#!/usr/bin/env python3
"""Prints what timm's pretrained ResNets make of the image in pretrained_test.cpp."""

import argparse

import timm
import torch

HEIGHT, WIDTH = 64, 56


def pixels() -> torch.Tensor:
    """Whole numbers from 0 to 255, as (1, channels, height, width)."""
    c, y, x = torch.meshgrid(*map(torch.arange, (3, HEIGHT, WIDTH)), indexing="ij")
    return ((5 * y + 3 * x * (c + 1) + x * y // 4 + 80 * c) % 256).float().unsqueeze(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=50, help="print every Nth logit")
    every = parser.parse_args().every
    for name in ("resnet18.a1_in1k", "resnet50.a1_in1k"):
        model = timm.create_model(name, pretrained=True).eval()
        mean, std = (torch.tensor(model.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
        with torch.no_grad():
            logits = model((pixels() / 255 - mean) / std)[0]
        print(f"{name}: {sum(p.numel() for p in model.parameters())} trainable parameters")
        print(", ".join(f"{value:.6f}" for value in logits[::every].tolist()))


if __name__ == "__main__":
    main()
