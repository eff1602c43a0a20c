"""Print pip constraints that hold each dependency to the oldest version that the project admits."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
project = settings["project"]
for line in [
    *settings["build-system"]["requires"],
    *project["dependencies"],
    *project["optional-dependencies"]["test"],
]:
    requirement = Requirement(line)
    (floor,) = (bound.version for bound in requirement.specifier if bound.operator == ">=")
    print(f"{requirement.name}=={floor}")
