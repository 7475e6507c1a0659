"""Prints the installed version of everything that `cogkr[dev]` needs, and of nothing else in the environment."""

from importlib.metadata import distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

# What PyTorch needs for a GPU differs from one of its builds to another, and each build pins that itself.
_GPU = ("nvidia-", "cuda-", "triton")

needed = [("cogkr", "dev")]
for name, extra in needed:
    for requirement in map(Requirement, distribution(name).requires or ()):
        if not requirement.name.startswith(_GPU) and (
            not requirement.marker or requirement.marker.evaluate({"extra": extra})
        ):
            wanted = ((canonicalize_name(requirement.name), each) for each in ("", *requirement.extras))
            needed += [entry for entry in wanted if entry not in needed]

print("# The development environment, pinned. `make lock` writes this file.")
for name in sorted({name for name, _ in needed} - {"cogkr"}):
    print(f"{name}=={Version(distribution(name).version).public}")
