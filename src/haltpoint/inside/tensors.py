"""Sums up PyTorch's tensors, unseen by autograd, modes and subclasses. Only a CPU's memory is read."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .arrays import FIRST_ITEMS, MAX_HASHED_BYTES, MAX_SCANNED_ITEMS, Facts, brief, stride
from .forms import Group, Text, label
from .guarded import full_name, lookup, type_name


@contextlib.contextmanager
def opened(value: Any) -> Iterator[tuple[str, Any]]:
    """A tensor's type and shape as text, and a plain detached tensor if its items can be read."""
    torch, cls = sys.modules["torch"], type(value)
    name = type_name(cls)
    dispatcher = full_name(lookup(cls, "__torch_dispatch__")[0])
    if dispatcher not in ("torch.Tensor", "builtins.object") or torch._C._get_tracing_state():
        yield f"<{name}>", None  # Even its shape would run the subclass's code, or enter the traced graph.
        return
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():

        def read(attribute: str) -> Any:
            return getattr(torch.Tensor, attribute).__get__(value)

        shape = "nested" if read("is_nested") else ",".join(map(str, read("shape")))
        marks = [str(read("device")), str(read("layout")), "requires_grad" * read("requires_grad")]
        marks = [each for each in marks if each not in ("cpu", "torch.strided", "")]
        head = " ".join([name, f"{read('dtype')}[{shape}]", *marks]).replace("torch.", "")
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(value)
        is_plain = set(marks) <= {"requires_grad"} and not (read("is_nested") or read("is_quantized"))
        yield head, torch.Tensor.detach(value) if is_plain and not is_wrapped else None


def _sample(tensor: Any, step: int, count: int | None = None) -> Any:
    """Every `step`th item. Flattening would copy the whole of a tensor that is not contiguous."""
    stop = tensor.numel() if count is None else min(tensor.numel(), count * step)
    return tensor.take(sys.modules["torch"].arange(0, stop, step, device="cpu"))


def digest(value: Any) -> int:
    """A hash of the contents; where those are out of reach, of torch's count of changes in place."""
    torch = sys.modules["torch"]
    with opened(value) as (head, tensor):
        if tensor is None:
            return hash((head, head.startswith("<") or torch.Tensor._version.__get__(value)))
        is_large = tensor.numel() * tensor.element_size() > MAX_HASHED_BYTES
        part = _sample(tensor, stride(tensor.numel())) if is_large else tensor
        # `numpy()` would forbid the program to resize it.
        copy = part.clone(memory_format=torch.contiguous_format)
        contents = sys.modules["ctypes"].string_at(copy.data_ptr(), copy.numel() * copy.element_size())
        return hash((head, contents, is_large and not tensor.is_inference() and tensor._version))


def form(value: Any, count: int) -> Text | Group:
    """As `Tensor float32[2,3] requires_grad min=0.0 max=5.0 nan=1 [0.0, 1.0, …]`."""
    with opened(value) as (head, tensor):
        if tensor is None:
            return label(head)
        size = tensor.numel()
        try:
            first = _sample(tensor, 1, count if size <= count else FIRST_ITEMS).tolist()
            found = _facts(tensor).text("nan") if size > 1 and not tensor.is_complex() else ""
        except RuntimeError:  # Not every type has these operations.
            return label(head)
    return Group(f"{head}{found} [", [("", label(brief(each))) for each in first], "]", "", size)


def _facts(tensor: Any) -> Facts:
    if is_sampled := tensor.numel() > MAX_SCANNED_ITEMS:
        tensor = _sample(tensor, stride(tensor.numel()))
    nans = tensor.isnan()
    if missing := int(nans.count_nonzero()):
        tensor = tensor[~nans]
    low, high = (brief(tensor.min().item()), brief(tensor.max().item())) if tensor.numel() else ("", "")
    return Facts(low, high, missing, is_sampled)
