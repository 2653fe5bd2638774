"""Lets DuckDB read an object store through Arrow's client."""

from fsspec.implementations.arrow import ArrowFSWrapper


class Store(ArrowFSWrapper):  # type: ignore[misc]
    protocol = "store"

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path.removeprefix(f"{cls.protocol}://")
