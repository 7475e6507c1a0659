"""An explanation as one self-contained page, drawn by the same scripts as in the explorer."""

from __future__ import annotations

import html
import json
import re
from pathlib import Path

from cogkr.tasks import wording
from cogkr.tasks.results import Record, markup

VIEWER = Path(__file__).with_name("viewer")
_LIBRARIES = ("vendor/cytoscape.min.js", "vendor/dagre.min.js")
_MODULES = ("dom.js", "words.js", "scene.js", "arrange.js", "graph.js", "reasons.js")  # each after those it imports
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def _read(names: tuple[str, ...]) -> str:
    return "\n".join((VIEWER / name).read_text(encoding="utf-8") for name in names)


def as_html(reasons: Record) -> str:
    """A page that needs no other file. Without scripts it shows the explanation as text."""
    modules = re.sub(r"^import .*\n", "", _read(_MODULES), flags=re.MULTILINE)
    data = json.dumps(reasons).replace("<", "\\u003c")  # so that no name can close the script
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{markup(" ".join(reasons.labels))}</title><style>{_read(("viewer.css",))}</style></head>
<body class="alone"><noscript><pre>{html.escape(wording.as_text(reasons, len(reasons.evidence)))}</pre></noscript>
<script>{_read(_LIBRARIES)}</script>
<script type="module">{modules}
showReasons(document.body.appendChild(h("main")), {data});
</script></body></html>
"""


def as_frame(reasons: Record) -> str:
    """The page in a frame that keeps its scripts and styles apart from a notebook's."""
    return (
        '<iframe title="Explanation" sandbox="allow-scripts" style="width:100%;height:680px;border:0" '
        f'srcdoc="{html.escape(as_html(reasons))}"></iframe>'
    )
