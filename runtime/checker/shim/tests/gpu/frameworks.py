"""A PyTorch or CuPy rank that sends a device array through mpi4py: `frameworks.py torch|cupy [racy]`."""

import sys

from mpi4py import MPI

SIZE = 1 << 12


def with_torch(peer: int, waits: bool) -> float:
    import torch

    outgoing, incoming = torch.zeros(SIZE, device="cuda"), torch.zeros(SIZE, device="cuda")
    other = torch.ones(64, 64, device="cuda")
    torch.cuda.synchronize()
    outgoing.add_(MPI.COMM_WORLD.rank + 1)
    if waits:
        torch.cuda.synchronize()
    other = (other @ other).relu()
    MPI.COMM_WORLD.Sendrecv(outgoing, peer, recvbuf=incoming, source=peer)
    return float(incoming.mean())


def with_cupy(peer: int, waits: bool) -> float:
    import cupy

    outgoing, incoming = cupy.zeros(SIZE, "float32"), cupy.zeros(SIZE, "float32")
    other = cupy.ones((64, 64), "float32")
    cupy.cuda.Device().synchronize()
    outgoing += MPI.COMM_WORLD.rank + 1
    if waits:
        cupy.cuda.Device().synchronize()
    other = cupy.tanh(other @ other)
    MPI.COMM_WORLD.Sendrecv(outgoing, peer, recvbuf=incoming, source=peer)
    return float(incoming.mean())


def main() -> None:
    rank = MPI.COMM_WORLD.rank
    exchange = {"torch": with_torch, "cupy": with_cupy}[sys.argv[1]]
    mean = exchange(rank ^ 1, "racy" not in sys.argv)
    print(f"rank {rank}: {'RIGHT' if mean == (rank ^ 1) + 1 else 'WRONG'}")


if __name__ == "__main__":
    main()
