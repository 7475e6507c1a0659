"""Which device a model runs on. See docs/devices.md."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cogkr.errors import CogKRError

CPU = torch.device("cpu")


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """From "auto", "cpu", "cuda" or "cuda:N"; with no name, from `COGKR_DEVICE`. "auto" takes a GPU if there is one."""
    source, given = ("--device", str(name)) if name else ("COGKR_DEVICE", os.environ.get("COGKR_DEVICE") or "auto")
    if not (parts := re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,4}))?", given.strip().lower())):
        raise CogKRError(f"{source} takes auto, cpu, cuda or cuda:N, not {given!r}")
    if parts[0] == "cpu" or (parts[0] == "auto" and not torch.cuda.is_available()):
        return CPU
    if not torch.cuda.is_available():
        cause = "PyTorch finds no GPU" if torch.version.cuda else "this build of PyTorch has no CUDA"
        raise CogKRError(f"{source} is {given}, but {cause}; use --device cpu")
    count = torch.cuda.device_count()
    # A scheduler may show each process only its own GPU, whatever its rank.
    index = int(parts[1]) if parts[1] else int(os.environ.get("LOCAL_RANK") or 0) % count
    if index >= count:
        raise CogKRError(f"{source} is {given}, but the last GPU is cuda:{count - 1}")
    return torch.device("cuda", index)


@contextmanager
def within_memory() -> Iterator[None]:
    """Report a full or unusable GPU, or an allocation that the system refuses, as something that the user can mend."""
    advice = "train with a lower batch_size or width (--set KEY=VALUE)"
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise CogKRError(f"the GPU ran out of memory; use --device cpu, or {advice}") from error
    except torch.AcceleratorError as error:  # it is busy, or this build of PyTorch has no code for it
        raise CogKRError(f"the GPU failed ({str(error).splitlines()[0]}); use --device cpu") from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "DefaultCPUAllocator" not in str(error):  # torch has no class for it
            raise
        raise CogKRError(f"the job ran out of memory; use a larger machine, or {advice}") from error


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Torch's random numbers on the CPU and on `device` follow from `seed`. The caller's are left as they were."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield
