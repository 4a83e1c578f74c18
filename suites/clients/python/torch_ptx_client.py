# /// script
# [tool.cardless]
# conda = ["python=3.13", "numpy", "pytorch=2.10.0=cuda129*"]
# recording = "torch_ptx.txt"
# timeout = 1800
# ///
"""conda-forge's PyTorch, which runs its own kernels from their PTX: the bits of random numbers and of operators."""

import torch
import torch.nn.functional as F
from digests import show

torch.manual_seed(1)
with torch.device("cuda"):
    show("rand", uniform := torch.rand(40, 100))
    show("randn", normal := torch.randn(40, 100))
    show("randn in half", halves := torch.randn(40, 100, dtype=torch.half))
    show("randint", torch.randint(1000, (999,)))
    show("randperm", torch.randperm(500))
    show("bernoulli", torch.bernoulli(uniform))
    show("multinomial", torch.multinomial(uniform, 3))
    show("dropout", F.dropout(normal, 0.3))
show("exp", normal.exp())
show("gelu", F.gelu(normal))
show("softmax", normal.softmax(1))
show("layer norm", F.layer_norm(normal, [100]))
show("sum in half", halves.sum(1))
show("sort", normal.sort().values)
