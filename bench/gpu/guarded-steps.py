"""For each line "MODEL STEPS" on stdin, trains that many steps and prints their times and the memory that is held."""

import gc
import json
import sys
import time
from collections.abc import Callable

import torch
import torchvision
from transformers import LlamaConfig, LlamaForCausalLM


def trainer(name: str) -> Callable[[], float]:
    with torch.device("cuda"):
        if name == "Llama":
            sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16}
            model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=8, **sizes)).bfloat16()
            batch = torch.randint(0, 32000, (16, 1023))
        else:
            model = (torchvision.models.resnet50 if name == "ResNet-50" else torchvision.models.vit_b_16)().bfloat16()
            batch = torch.randn(127, 3, 224, 224, dtype=torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        (model(batch, labels=batch).loss if name == "Llama" else model(batch).float().square().mean()).backward()
        optimizer.step()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return step


def main() -> None:
    current, step = "", None
    for line in sys.stdin:
        name, steps = line.split()
        if name != current or not step:
            current, step = name, None
            gc.collect()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            step = trainer(name)
        seconds = [step() for _ in range(int(steps))]
        print(json.dumps({"seconds": seconds, "bytes": torch.cuda.max_memory_reserved()}), flush=True)


main()
