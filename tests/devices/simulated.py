"""An accelerator for machines that have none. Its tensors compute on the CPU, and refuse what CUDA's refuse.

They name "meta" as their device: unlike a new backend, that changes nothing for the rest of the process.
"""

import torch
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
_TAKE_CPU_SCALARS = {"add", "sub", "mul", "div", "masked_fill", "index_put", "fill"}
_TAKE_CPU_INDICES = {"index", "index_put", "_index_put_impl"}
_FLOATS_ONLY = {"mm", "bmm", "mv", "dot", "addmm", "baddbmm"}
_WAIT = {"_local_scalar_dense", "nonzero", "_unique2", "unique_consecutive", "bincount", "masked_select", "equal"}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        self = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError("a simulated tensor was used outside `Accelerator`")

    def __repr__(self):
        return f"Remote({self.held!r})"

    def __getitem__(self, index):
        return super().__getitem__(_as_tensors(index))

    def __setitem__(self, index, value):
        if not isinstance(value, torch.Tensor):
            value = self.new_full((), value)
        super().__setitem__(_as_tensors(index), value)

    def tolist(self):
        return self.cpu().tolist()


def _as_tensors(index):
    """Torch would make a list or an array into a meta tensor, which has no values."""
    parts = index if isinstance(index, tuple) else (index,)
    return tuple(torch.as_tensor(part) if hasattr(part, "__len__") else part for part in parts)


def _mapped(function, value):
    if isinstance(value, list | tuple):
        return type(value)(_mapped(function, part) for part in value)
    return function(value) if isinstance(value, torch.Tensor) else value


class Accelerator(TorchDispatchMode):
    """Within it, `DEVICE` works. `waits` counts the operations at which a host would wait for a GPU."""

    waits = 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or it would import the compiler, which takes seconds

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        options, remote, local = dict(kwargs or {}), {}, []
        asked = options.get("device")
        if Remote not in types and asked != DEVICE:
            return func(*args, **options)

        def unwrapped(tensor):
            if isinstance(tensor, Remote):
                remote[id(tensor.held)] = tensor
                return tensor.held
            local.append(tensor)
            return tensor

        inputs = _mapped(unwrapped, args)
        options = {key: _mapped(unwrapped, value) for key, value in options.items()}
        name = func.overloadpacket.__name__.removesuffix("_")
        if remote:
            _check(name, args, local)
        self.waits += asked == CPU or _waits(name, args, options)
        if asked:
            options["device"] = CPU
        result = func(*inputs, **options)
        if torch.Tag.inplace_view in func.tags:
            with no_dispatch():
                return func(*args, **(kwargs or {}))
        if asked == CPU or (name == "copy" and args[0].is_cpu):
            return result
        changed = func._schema.is_mutable
        return _mapped(lambda out: remote[id(out)] if changed and id(out) in remote else Remote(out), result)


def _check(name, args, local):
    if name in _FLOATS_ONLY and not args[0].is_floating_point():
        raise RuntimeError(f"{name} is not implemented for {args[0].dtype}")
    if name in _TAKE_CPU_INDICES and isinstance(args[0], Remote):
        local = [tensor for tensor in local if not any(tensor is index for index in args[1])]
    elif name in _TAKE_CPU_INDICES:
        raise RuntimeError("indices must be on the CPU, as the indexed tensor is")
    if name != "copy" and any(tensor.dim() or name not in _TAKE_CPU_SCALARS for tensor in local):
        raise RuntimeError(f"{name} expected all tensors to be on the same device")


def _waits(name, args, options):
    if name in _TAKE_CPU_INDICES:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if name == "repeat_interleave":
        return options.get("output_size") is None
    return name in _WAIT or (name == "copy" and args[0].is_cpu)
