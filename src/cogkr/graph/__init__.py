"""The immutable graph and the names that go with it. No torch."""

from cogkr.graph.catalog import Catalog
from cogkr.graph.graph import Graph

__all__ = ["Catalog", "Graph"]
