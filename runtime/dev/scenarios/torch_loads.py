"""PyTorch workloads for `bench torch`. After a warm-up, each line of input starts a turn, which prints the seconds of a step."""
import sys
import time
from collections.abc import Callable

import torch

WARM_UP = 10


def replay() -> Callable[[], object]:
    """Inference with ResNet-18 as one captured graph."""
    from torchvision.models import resnet18

    torch.set_grad_enabled(False)
    network, images = resnet18().cuda().eval(), torch.rand(8, 3, 224, 224).cuda()
    # cuDNN chooses its algorithms in the first call, which a capture does not allow.
    network(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        network(images)
    return lambda: (graph.replay(), network, images)


def train() -> Callable[[], object]:
    """A small GPT-2, whose batches come from pinned memory on a stream of their own."""
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = GPT2Config(n_layer=4, n_embd=256, n_head=4, vocab_size=1000, bos_token_id=0, eos_token_id=0)
    network = GPT2LMHeadModel(shape).cuda()
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    tokens, uploads, compute = torch.randint(1000, (8, 128)).pin_memory(), torch.cuda.Stream(), torch.cuda.current_stream()

    def step() -> None:
        with torch.cuda.stream(uploads):
            batch = tokens.cuda(non_blocking=True)
        compute.wait_stream(uploads)
        batch.record_stream(compute)
        with torch.autocast("cuda", torch.bfloat16):
            loss = network(batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def seconds(step: Callable[[], object], steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


if __name__ == "__main__":
    workload = {"replay": replay, "train": train}[sys.argv[1]]()
    seconds(workload, WARM_UP)
    for _ in sys.stdin:
        print(seconds(workload, int(sys.argv[2])), flush=True)
