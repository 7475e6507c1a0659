"""Prints the installed version of everything that the project and its extras need, and of nothing else."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

# What PyTorch needs for a GPU differs from one of its builds to another, and each build pins that itself.
_SKIPPED = ("cogkr", "nvidia-", "cuda-", "triton")

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
groups = [project["dependencies"], *project["optional-dependencies"].values()]
needed = [Requirement(line) for group in groups for line in group]
pins = {}
for requirement in needed:
    name = canonicalize_name(requirement.name)
    if name in pins or name.startswith(_SKIPPED):
        continue
    pins[name] = Version(distribution(name).version).public
    for further in map(Requirement, distribution(name).requires or ()):
        if not further.marker or any(further.marker.evaluate({"extra": each}) for each in ("", *requirement.extras)):
            needed.append(further)

print("# The development environment, pinned. `make lock` writes this file.")
for name, version in sorted(pins.items()):
    print(f"{name}=={version}")
