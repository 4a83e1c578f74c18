# /// script
# dependencies = ["expecttest==0.3.0", "torchvision==0.25.0", "transformers==5.27.1"]
# [tool.cardless]
# conda = ["python=3.13", "cuda-cudart-dev=12.9", "numpy", "pytorch=2.10.0=cuda129*"]
# timeout = 7200
# ///
"""The models of `torch_models_client.py`, with conda-forge's PyTorch."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).with_name("torch_models_client.py")), run_name="__main__")
