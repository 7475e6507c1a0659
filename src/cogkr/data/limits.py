"""Sizes past which input is refused. Each lies above real use."""

MAX_FACTS = 500_000_000
MAX_BYTES = 64 << 30
MAX_LINE = 4 << 20
MAX_COLUMNS = 10_000
# For formats that are parsed whole, or laid out as a dense grid.
MAX_DOCUMENT = 2 << 30
MAX_CELLS = 100_000_000
# Real graphs compress 5 to 50 times. Output under the allowance is never held against a file.
MAX_EXPANSION = 250
EXPANSION_ALLOWANCE = 4 << 20
