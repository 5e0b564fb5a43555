"""The one training loop: it runs for a given time, and resumes from its checkpoint."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from rich.progress import Progress
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

CHECKPOINT_EVERY_S = 60
WARM_UP_SHARE = 0.03


def fit(
    model: nn.Module,
    next_loss: Callable[[], Tensor],
    *,
    seconds: float,
    learning_rate: float,
    checkpoint: Path,
    progress: Progress,
    trunk_share: float = 1,
) -> None:
    """The schedule follows the clock. The model is left with a moving average of its weights.

    The trunk's filters learn at `trunk_share` of the rate, so that they forget less.
    """
    model.to(memory_format=torch.channels_last).train()
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    trunk = {parameter for name, parameter in model.named_parameters() if "trunk." in name}
    filters = [parameter for parameter in learned if parameter.ndim > 1]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in filters if p in trunk], "share": trunk_share},
        {"params": [p for p in filters if p not in trunk], "share": 1},
        {"params": [p for p in learned if p.ndim <= 1], "share": 1, "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    average = AveragedModel(model, multi_avg_fn=_blend, use_buffers=True)
    parts: dict[str, nn.Module | torch.optim.Optimizer]
    parts = {"model": model, "optimizer": optimizer, "average": average}
    spent = 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        spent = saved["spent"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    task = progress.add_task(checkpoint.stem, total=seconds, completed=int(spent))
    half_precision = torch.cpu._is_avx512_bf16_supported()  # emulated bfloat16 is slower
    started, saved_at = time.monotonic() - spent, spent
    while spent < seconds:
        done = spent / seconds
        rate = min(0.02 + done / WARM_UP_SHARE, 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * rate * group["share"]
        with torch.autocast("cpu", torch.bfloat16, enabled=half_precision):
            loss = next_loss()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(learned, 5.0)
        optimizer.step()
        average.update_parameters(model)

        spent = time.monotonic() - started
        progress.update(task, completed=spent)
        if spent - saved_at > CHECKPOINT_EVERY_S or spent >= seconds:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save(state | {"spent": spent}, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            saved_at = spent
    model.load_state_dict(average.module.state_dict())
    model.eval()


def _blend(averages: Sequence[Tensor], latest: Sequence[Tensor], steps: Tensor | int) -> None:
    """Average over about the last fiftieth of the steps so far, however long the run is."""
    if averages[0].is_floating_point():
        torch._foreach_lerp_(list(averages), list(latest), 50 / (50 + int(steps)))
