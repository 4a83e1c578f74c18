"""Random numbers that follow a CUDA generator's seed and offset, and so its saved and restored states."""

import torch

# PyTorch requires a multiple of four.
_OFFSET_STEP = 4
_GOLDEN_RATIO = 0x9E37_79B1


def chosen(generator: torch.Generator | None, device: int) -> torch.Generator:
    if generator is None:
        return torch.cuda.default_generators[device]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    return generator


def draw(generator: torch.Generator) -> torch.Generator:
    """Advances a CUDA generator, and returns a CPU one for a single operator."""
    seed, offset = generator.initial_seed(), generator.get_offset()
    generator.set_offset(offset + _OFFSET_STEP)
    # The CPU's generator keeps 32 bits of a seed. Those of one CUDA seed never repeat, and near seeds lie far apart.
    return torch.Generator("cpu").manual_seed(((seed ^ seed >> 32) * _GOLDEN_RATIO + offset // _OFFSET_STEP) % 2**32)
