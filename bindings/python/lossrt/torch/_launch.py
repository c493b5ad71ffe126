"""Runs one pass on real tensors. All that their forms decide is decided once, and cached."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lossrt import _core
from lossrt._context import Context
from lossrt._plan import Descriptor, Plan, Preference
from lossrt._rescale import Rescale
from lossrt._vocabulary import Pass
from lossrt.torch._forms import Form, dtype_word
from lossrt.torch._loss import Loss, require_shape

MOST_PLANS = 256
MOST_JOBS = 1024


@dataclasses.dataclass(frozen=True, slots=True)
class _Job:
    prepared: "_core._PreparedRun"
    gpu: int | None
    allocate_workspace: Callable[[], Tensor] | None
    #: For the inputs that cannot be used as they are, by position.
    copies: tuple[tuple[int, Callable[[Tensor], Tensor]], ...]
    allocate_outputs: tuple[Callable[[], Tensor], ...]
    gradient_in_place: bool
    reorders_outputs: bool


@functools.lru_cache(MOST_PLANS)
def select(device: torch.device, descriptor: Descriptor, preference: Preference | None) -> Plan:
    if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
        raise NotImplementedError(f"the input is on {device}; lossrt runs on CPUs and NVIDIA GPUs")
    context = Context.cuda(device.index) if device.type == "cuda" else Context.host()
    return Plan(descriptor, context, preference)


@functools.lru_cache(MOST_JOBS)
def prepare(
    loss: Loss,
    pass_: Pass,
    overwrite: bool,
    options: tuple[Any, ...],
    *forms: tuple[Any, ...] | None,
) -> _Job:
    names = loss.inputs(pass_)
    given = {name: Form(*form) for name, form in zip(names, forms, strict=True) if form}
    device = given[names[0]].device
    for name, form in given.items():
        if form.device != device:
            raise RuntimeError(f"{name} is on {form.device}, but the input is on {device}")

    arrangement = loss.arrange(loss.options(*options), pass_, overwrite, given)
    needed = arrangement.forms
    for name, form in given.items():
        require_shape(name, form, needed[name].shape)
    copies = {
        names.index(name): needed[name].copier()
        for name, form in given.items()
        if not form.serves_as(needed[name])
    }
    outputs = [] if pass_ == "backward" else list(loss.outputs)
    gradient = [] if pass_ == "forward" else ["gradient"]
    # A copy of the input is private, so the gradient may as well replace it.
    in_place = bool(gradient) and (overwrite or 0 in copies)

    plan = select(device, arrangement.descriptor, arrangement.preference)
    workspace = Form((plan.workspace_bytes,), (1,), torch.uint8, device)
    return _Job(
        plan._prepare(arrangement.values, [*given, *outputs, *gradient], plan.workspace_bytes),
        device.index if device.type == "cuda" else None,
        workspace.allocator() if plan.workspace_bytes else None,
        tuple(copies.items()),
        tuple(needed[name].allocator() for name in (outputs if in_place else outputs + gradient)),
        in_place,
        arrangement.reorders_outputs and bool(outputs),
    )


def launch(
    loss: Loss, pass_: Pass, overwrite: bool, options: tuple[Any, ...], tensors: Sequence[Any]
) -> list[Tensor]:
    """The loss's outputs unless the pass is backward, then the gradient unless it is forward.

    `tensors` follows Loss.inputs, with None for those not given.
    """
    key: list[Any] = [loss, pass_, overwrite, options]
    for each in tensors:
        if each is None:
            key.append(None)
        else:
            key.append((each.shape, each.stride(), each.dtype, each.device, each.is_neg()))
    job = prepare(*key)

    if job.copies:
        tensors = list(tensors)
        for position, copy in job.copies:
            tensors[position] = copy(tensors[position])
    results = []
    for allocate in job.allocate_outputs:
        results.append(allocate())
    if job.gradient_in_place:
        results.append(tensors[0].detach())
        torch.autograd.graph.increment_version(tensors[0])

    # The caching allocator hands memory out again only on the same stream, or within the same
    # graph, so the workspace and the copies may be dropped before the kernels have run.
    workspace = job.allocate_workspace and job.allocate_workspace()
    stream = 0 if job.gpu is None else torch._C._cuda_getCurrentRawStream(job.gpu)
    job.prepared.run(
        stream,
        0 if workspace is None else workspace.data_ptr(),
        [each.data_ptr() for each in (*tensors, *results) if each is not None],
    )

    if job.reorders_outputs:
        count = len(loss.outputs)
        results[:count] = [output.contiguous() for output in results[:count]]
    return results


@functools.lru_cache(MOST_JOBS)
def _prepare_rescale(gradient: Form, upstream_dtype: torch.dtype) -> "_core._PreparedRun":
    order = gradient.order()
    cuts = ((i, j) for j in range(len(order) + 1) for i in range(j + 1))
    # The fused pass wrote it as batches of lines, so some cut folds.
    groups, strides = next(
        (groups, strides)
        for groups in ((order[:i], order[i:j], order[j:]) for i, j in cuts)
        if (strides := gradient.fold_lines(groups))
    )
    values = {
        "batches": 0 if 0 in gradient.shape else gradient.extent(groups[0]),
        "rows": gradient.extent(groups[1]),
        "columns": gradient.extent(groups[2]),
        "gradient_batch_stride": strides[0],
        "gradient_row_stride": strides[1],
    }
    descriptor = Rescale(
        dtype=dtype_word(gradient.dtype),
        loss_type="input" if upstream_dtype == gradient.dtype else "real",
    )
    plan = select(gradient.device, descriptor, None)
    return plan._prepare(values, ["gradient", "upstream", "gradient_scale"], 0)


def rescale(gradient: Tensor, upstream: Tensor, gradient_scale: Tensor | None) -> None:
    """Corrects, in place, a gradient from a fused pass that was given `gradient_scale`."""
    form = Form(gradient.shape, gradient.stride(), gradient.dtype, gradient.device)
    upstream = upstream.resolve_neg()
    scale = 0 if gradient_scale is None else gradient_scale.data_ptr()
    stream = torch._C._cuda_getCurrentRawStream(form.device.index) if gradient.is_cuda else 0
    prepared = _prepare_rescale(form, upstream.dtype)
    prepared.run(stream, 0, [gradient.data_ptr(), upstream.data_ptr(), scale])
