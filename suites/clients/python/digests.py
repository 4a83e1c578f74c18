"""What the clients that have a recording print."""

import hashlib

import torch


def show(name: str, result: torch.Tensor) -> None:
    print(name, hashlib.sha256(result.cpu().flatten().view(torch.uint8).numpy()).hexdigest()[:16], flush=True)
