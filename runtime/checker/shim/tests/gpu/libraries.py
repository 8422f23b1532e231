"""Shows that CUDA's libraries compute the same with and without the shim: `libraries.py [CARGO_INFLIGHT]`.

Needs a GPU and PyTorch, through which it reaches them. The results must be equal bit for bit, with no finding.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

COMPUTE = "--compute"


def random(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(*shape).to("cuda", dtype)


def cudnn() -> list[Tensor]:
    query = random(8, 4, 128, 64, dtype=torch.bfloat16)
    # This engine compiles its kernels with NVRTC as it runs.
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        attention = functional.scaled_dot_product_attention(query, query, query, is_causal=True)
    weights = random(16, 8, 3, 3).requires_grad_()
    image = torch.cudnn_convolution(random(4, 8, 32, 32), weights, [1, 1], [1, 1], [1, 1], 1, False, True, False)
    return [attention, image, torch.nn.LSTM(16, 16).cuda()(random(5, 3, 16))[0]]


def cufft() -> list[Tensor]:
    return [torch.view_as_real(torch.fft.fft2(random(60, 128))), torch.fft.irfft(torch.fft.rfft(random(1009)))]


def cusparse() -> list[Tensor]:
    # The order of its sums varies from run to run. With whole numbers they are exact in any order.
    matrix, vector, dense = ((8 * random(*shape)).round() for shape in [(128, 128), (128,), (128, 16)])
    sparse = matrix.relu().to_sparse_csr()
    return [sparse @ vector, sparse @ dense]


def cusolver() -> list[Tensor]:
    torch.backends.cuda.preferred_linalg_library("cusolver")
    matrix = random(96, 96, dtype=torch.float64)
    definite = matrix @ matrix.T + torch.eye(96, device="cuda")
    factors = [torch.linalg.cholesky(definite), torch.linalg.lu_factor(matrix)[0], torch.linalg.qr(matrix)[1]]
    return [*factors, torch.linalg.eigvalsh(definite)]


def cublaslt() -> list[Tensor]:
    torch.backends.cuda.preferred_blas_library("cublaslt")
    inputs, weights, bias = (random(*shape, dtype=torch.float16) for shape in [(64, 256), (128, 256), (128,)])
    return [functional.linear(inputs, weights, bias), inputs @ weights.T]


def nccl() -> list[Tensor]:
    values, gathered = random(4096), torch.empty(4096, device="cuda")
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=0, world_size=1)
        torch.distributed.all_reduce(values, torch.distributed.ReduceOp.AVG)
        torch.distributed.all_gather_into_tensor(gathered, values)
        torch.cuda.synchronize()
        torch.distributed.destroy_process_group()
    return [values, gathered]


LIBRARIES: list[Callable[[], list[Tensor]]] = [cudnn, cufft, cusparse, cusolver, cublaslt, nccl]


def compute() -> None:
    torch.manual_seed(1)
    torch.backends.cudnn.deterministic = True
    for library in LIBRARIES:
        contents = (result.detach().double().cpu().numpy().tobytes() for result in library())
        print("result", library.__name__, hashlib.sha256(b"".join(contents)).hexdigest())


def results(prefix: list[str]) -> list[str]:
    command = [*prefix, sys.executable, __file__, COMPUTE]
    # NCCL is given no network but the loopback.
    environment = os.environ | {"NCCL_SOCKET_IFNAME": "lo"}
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout
    return [line for line in output.splitlines() if line.startswith("result ")]


def main() -> None:
    tool = sys.argv[1] if len(sys.argv) > 1 else "cargo-inflight"
    plain, checked = results([]), results([tool, "exec", "--device", "gpu", "-D", "all", "-A", "redundant_sync", "--"])
    for library, expected, found in zip(LIBRARIES, plain, checked, strict=True):
        print(f"{library.__name__}: {'the same' if expected == found else 'DIFFERENT'}")
    sys.exit(plain != checked)


if __name__ == "__main__":
    compute() if COMPUTE in sys.argv else main()
