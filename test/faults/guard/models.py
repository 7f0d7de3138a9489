"""Healthy training and generation, whose RESULT lines must be the same under guards.

Usage: models.py llama|resnet|vit eager|compiled, alone or under torchrun.
"""

import hashlib
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
if "RANK" in os.environ:
    # NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
    os.environ.update(NCCL_HOSTID=f"rank{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch

name, mode = sys.argv[1:]
rank = int(os.environ.get("RANK", 0))
torch.use_deterministic_algorithms(True, warn_only=False)
torch.manual_seed(0)


def result(label, *tensors):
    content = b"".join(each.detach().float().cpu().numpy().tobytes() for each in tensors)
    sys.stdout.write(f"RESULT {rank} {label} {hashlib.sha1(content).hexdigest()}\n")


if name == "llama":
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 512, "intermediate_size": 1376, "num_attention_heads": 8, "num_key_value_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=5003, num_hidden_layers=2, **sizes)).cuda()
else:
    from torchvision import models

    small_vit = {
        "image_size": 112,
        "patch_size": 16,
        "num_layers": 2,
        "num_heads": 6,
        "hidden_dim": 384,
        "mlp_dim": 1536,
    }
    model = (
        models.resnet18(num_classes=37) if name == "resnet" else models.VisionTransformer(num_classes=37, **small_vit)
    )
    model = model.cuda().to(memory_format=torch.channels_last)

forward = model
if "RANK" in os.environ:
    torch.distributed.init_process_group("nccl")
    forward = torch.nn.parallel.DistributedDataParallel(model)
if mode == "compiled":
    forward = torch.compile(forward)

torch.manual_seed(1 + rank)
optimizer = torch.optim.AdamW(model.parameters())
for step in range(6):
    with torch.autocast("cuda", torch.bfloat16):
        if name == "llama":
            batch = torch.randint(0, 5003, (3, 131), device="cuda")
            loss = forward(batch, labels=batch).loss
        else:
            batch = torch.randn(7, 3, 112, 112, device="cuda")
            loss = torch.nn.functional.cross_entropy(forward(batch), torch.randint(0, 37, (7,), device="cuda"))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    result(f"step {step}", loss)
result("weights", *model.parameters())

torch.use_deterministic_algorithms(False)
model.eval()
with torch.inference_mode(), torch.autocast("cuda", torch.bfloat16):
    if name == "llama":
        if mode == "compiled":
            for layer in model.model.layers:
                layer.mlp.compile(dynamic=True)
        result("generated", model.generate(batch[:, :17], max_new_tokens=9, do_sample=False, pad_token_id=0))
    else:
        result("predicted", model(batch))
if "RANK" in os.environ:
    torch.distributed.destroy_process_group()
