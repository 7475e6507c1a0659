"""Each method's speed on a device beside the CPU's, and whether one model file ranks the same on both.

python -m benchmarks.devices DATA [METHOD...] [--device cuda:1]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np

import cogkr
from benchmarks.cogkr_speed import rate
from cogkr.data.dataset import Dataset


def answering(path: Path, data: Dataset, device: str, seconds: float) -> tuple[float, float, float]:
    """Queries a second in `evaluate`, and in `predict` one at a time; and the validation MRR."""
    model, rng = cogkr.load(path, device=device), np.random.default_rng(0)

    def predict() -> int:
        head, relation, _ = data.valid[rng.integers(len(data.valid))]
        model.predict(data.catalog.entities[head], data.catalog.relations[relation])
        return 1

    mrr = model.evaluate(data, split="valid").mrr
    return rate(lambda: model.evaluate(data, split="valid").queries, seconds), rate(predict, seconds), mrr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("methods", nargs="*", default=["auto", "cogkr", "complex", "rotate", "minerva"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=300, help="of training, for each stage")
    parser.add_argument("--seconds", type=float, default=3, help="for each timing of answers")
    arguments = parser.parse_args()
    data, devices = cogkr.read(arguments.data), (arguments.device, "cpu")
    print(f"| Method | Queries a second | {arguments.device} | cpu | Ratio |\n| --- | --- | --- | --- | --- |")
    for name in arguments.methods:
        with tempfile.TemporaryDirectory() as folder:
            path, training = Path(folder, "model.cogkr"), []
            for device in devices:
                cogkr.train(data, model=name, steps=2, device=device)  # compiles and loads the kernels
                model = cogkr.train(data, path, model=name, steps=arguments.steps, device=device)
                training.append([stage["queries"] / stage["seconds"] for stage in model.info.stages])
            *speeds, mrr = zip(*(answering(path, data, device, arguments.seconds) for device in devices), strict=True)
        jobs = [*(f"train: {stage['name']}" for stage in model.info.stages), "evaluate", "predict"]
        for job, (own, cpu) in zip(jobs, (*zip(*training, strict=True), *speeds), strict=True):
            print(f"| {name} | {job} | {own:,.0f} | {cpu:,.0f} | {own / cpu:.2f} |")
        print(f"| {name} | (MRR of one file) | {mrr[0]:.4f} | {mrr[1]:.4f} | |", flush=True)


if __name__ == "__main__":
    main()
