"""Generates the package `pingless.v1` from schema/, and copies fields.toml into it, whenever the server is built."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SchemaHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # A source package has no schema/ beside it, and carries the generated code instead.
        if not (root / "PKG-INFO").exists():
            generate(root.parent / "schema", root / "src")
        build_data["artifacts"].append("/src/pingless/v1")


def generate(schema: Path, source: Path) -> None:
    programs = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [
            "protoc",
            f"--proto_path={schema}",
            *(f"--{output}_out={scratch}" for output in ("python", "grpc_python", "mypy", "mypy_grpc")),
            *(f"--plugin={plugin}" for plugin in programs.glob("protoc-gen-mypy*")),
            *(str(path) for path in sorted(schema.glob("pingless/v1/*.proto"))),
        ]
        if protoc.main(arguments) != 0:
            raise RuntimeError(f"cannot generate code from {schema}")
        package = source / "pingless/v1"
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(Path(scratch, "pingless/v1"), package)
    shutil.copyfile(schema / "fields.toml", package / "fields.toml")
    (package / "__init__.py").write_text('"""Generated from schema/pingless/v1."""\n')
