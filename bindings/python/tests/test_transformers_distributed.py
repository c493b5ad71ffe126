"""Fused transformers models under DDP and FSDP2, in two processes over gloo."""

import datetime
import multiprocessing

import pytest
import torch
import torch.distributed as dist

pytest.importorskip("transformers")

from tiny_models import errors, text_batch, tiny, watched
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from lossrt.transformers import fuse

RANKS = 2


def sharded(model, *units, **options):
    mesh = dist.init_device_mesh("cpu", (RANKS,))
    for unit in (*model.model.layers, *units, model):
        fully_shard(unit, mesh=mesh, **options)
    return model


WRAPPERS = {
    "ddp": DistributedDataParallel,
    "ddp that seeks unused parameters": lambda model: DistributedDataParallel(
        model, find_unused_parameters=True
    ),
    "fsdp": sharded,
    "fsdp that frees the head": lambda model: sharded(
        model, model.lm_head, reshard_after_forward=True
    ),
    "fsdp with the norm and the head in one unit": lambda model: sharded(
        model, [model.model.norm, model.lm_head], reshard_after_forward=False
    ),
}


def trained(model):
    """The last loss and gradients of two steps, so that a stale weight would show."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for index in range(2):
        optimizer.zero_grad()
        loss = model(**text_batch(seed=RANKS * index + dist.get_rank())).loss
        loss.backward()
        optimizer.step()
    gradients = {name: each.grad for name, each in model.named_parameters()}
    return loss.detach(), {
        name: each.full_tensor() if hasattr(each, "full_tensor") else each
        for name, each in gradients.items()
    }


def on_each_rank(rank, store):
    timeout = datetime.timedelta(minutes=2)
    dist.init_process_group("gloo", f"file://{store}", timeout, RANKS, rank)
    for name, wrap in WRAPPERS.items():
        own = trained(wrap(tiny("llama")))
        for model in (wrap(fuse(tiny("llama"))), fuse(wrap(tiny("llama")))):
            with watched() as (spy, reasons):
                differences = errors(trained(model), own)
            assert (spy.call_count, reasons) == (2, []), (name, reasons)
            assert all(each < 1e-5 for each in differences), (name, differences)
    dist.destroy_process_group()


def test_ranks_keep_their_losses_and_gradients(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # The ranks share one import, which takes longer than their work.
    multiprocessing.set_forkserver_preload(["transformers.models.llama.modeling_llama"])
    torch.multiprocessing.start_processes(
        on_each_rank, (tmp_path / "store",), RANKS, start_method="forkserver"
    )
