# /// script
# dependencies = [
#     "numpy==2.4.6",
#     "setuptools==84.2.1",
#     "torch==2.16.0",
#     "torchvision==0.29.2",
#     "transformers==5.27.1",
# ]
# [tool.cardless]
# timeout = 3600
# ///
"""distilgpt2, from Hugging Face, and ResNet-18: the CPU's text and losses, and a step's time over the CPU's."""

import copy
import time
from collections.abc import Callable

import checks
import torch
from torch import nn
from torch.testing import assert_close

PROMPT = "The graphics card was missing, so the tests"


def compare_training(name: str, model: nn.Module, loss_of: Callable, batch: tuple, is_compiled: bool) -> None:
    losses, seconds = {}, {}
    # Only the device's model is compiled: the CPU's would take a C++ compiler many minutes.
    for device in ("cpu", "cuda"):
        moved, inputs = copy.deepcopy(model).to(device), [x.to(device) for x in batch]
        optimizer = torch.optim.SGD(moved.parameters(), lr=1e-3, momentum=0.9)
        forward = torch.compile(loss_of) if is_compiled and device == "cuda" else loss_of
        losses[device], seconds[device] = [], []
        # A small kernel is compiled only once it has run often.
        for _ in range(30 if forward is not loss_of else 5):
            start = time.process_time()
            optimizer.zero_grad()
            loss = forward(moved, *inputs)
            loss.backward()
            optimizer.step()
            losses[device].append(loss.item())
            seconds[device].append(time.process_time() - start)
    assert losses["cuda"][-1] < losses["cuda"][0]
    assert_close(losses["cuda"][:5], losses["cpu"], atol=0.02, rtol=0.01)
    report(f"{name}, {'compiled' if is_compiled else 'eager'}", seconds)


def report(name: str, seconds: dict[str, list[float]]) -> None:
    ours, theirs = min(seconds["cuda"]), min(seconds["cpu"])
    print(f"{name}: {ours:.3f} s of processor time, {ours / theirs:.2f} times the CPU's {theirs:.3f} s")


def language_model() -> tuple[nn.Module, torch.Tensor]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    tokens = AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt").input_ids
    return AutoModelForCausalLM.from_pretrained(name).eval(), tokens


def generate() -> None:
    model, tokens = language_model()
    texts, seconds = {}, {}
    for device in ("cpu", "cuda"):
        seconds[device] = []
        for _ in range(3):
            start = time.process_time()
            texts[device] = model.to(device).generate(tokens.to(device), max_new_tokens=16, do_sample=False).tolist()
            seconds[device].append(time.process_time() - start)
    assert texts["cuda"] == texts["cpu"]
    report("distilgpt2, 16 tokens", seconds)


def fine_tune(is_compiled: bool = False) -> None:
    model, tokens = language_model()
    batch = (tokens.repeat(2, 4),)
    compare_training("distilgpt2", model, lambda model, x: model(x, labels=x, use_cache=False).loss, batch, is_compiled)


def fine_tune_compiled() -> None:
    fine_tune(is_compiled=True)


def resnet(is_compiled: bool = False) -> None:
    from torchvision.models import resnet18

    torch.manual_seed(1)
    model, batch = resnet18(num_classes=10), (torch.randn(8, 3, 64, 64), torch.arange(8))
    compare_training("ResNet-18", model, lambda model, x, y: nn.CrossEntropyLoss()(model(x), y), batch, is_compiled)


def resnet_compiled() -> None:
    resnet(is_compiled=True)


if __name__ == "__main__":
    checks.run(generate, fine_tune, resnet, fine_tune_compiled, resnet_compiled)
