"""Times an epoch for each line of JSON that it reads. It runs on this code and on the first release alike."""

import json
import sys
import time
from dataclasses import fields, replace
from typing import Any

import msgspec
import torch
from contenders import method_class, peak_mb, train_graphshift, tune_process
from workloads import Workload


def epoch_seconds(workload: dict[str, Any], settings: dict[str, Any], batch_size: int = 0, steps: int = 0) -> float:
    """With `steps`, the epoch has that many batches, and next to no validation."""
    work = Workload(**workload)
    dataset, task, config, schedule = work.load()
    config = replace(config, **{field.name: settings[field.name] for field in fields(config)})
    schedule = msgspec.structs.replace(schedule, batch_size=batch_size or schedule.batch_size)
    if steps:
        train = dataset.train.subset(torch.linspace(0, len(dataset.train) - 1, steps * schedule.batch_size).long())
        val = dataset.val.subset(torch.stack([dataset.val.labels.argmin(), dataset.val.labels.argmax()]))
        dataset = replace(dataset, train=train, val=val)
    ends: list[float] = []
    loaded = dataset, task, config, schedule
    train_graphshift(method_class(work), loaded, "cpu", 2, lambda: ends.append(time.perf_counter()))
    return ends[1] - ends[0]


if __name__ == "__main__":
    tune_process(threads=1)
    for line in sys.stdin:
        print(json.dumps([epoch_seconds(**json.loads(line)), peak_mb()]), flush=True)
