"""Self-contained HTML pages. Templates escape all text, and figures are embedded as images."""

import base64
import hashlib
import importlib.metadata
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..render import Page, is_numeric

PANEL = (3.9, 2.6)
"""In inches. At this size the labels can be read on a phone."""
_LONGEST_LABEL = 32
_STYLE: Any = {
    "font.family": "sans-serif",
    "font.size": 9.5,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.edgecolor": "#555555",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",  # The browser has the glyphs of every script.
    "svg.hashsalt": "synthgrid",
    "text.parse_math": False,  # A name may have dollar signs.
    "text.usetex": False,
}


def render(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    version = importlib.metadata.version("synthgrid")
    environment.filters["column_kinds"] = _column_kinds
    # The pages' policy lets this one script run, and no other.
    script = Path(__file__).with_name("sorting.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    own = {"version": version, "script": script, "script_hash": f"sha256-{digest}"}
    return environment.get_template(template).render(**own, **values)


def _column_kinds(page: Page) -> list[str]:
    def kind(cells: list[str]) -> str:
        long = any(len(cell) > _LONGEST_LABEL for cell in cells)
        return "" if is_numeric(cells) else "text prose" if long else "text"

    return [kind(page.column(j)) for j in range(len(page.header))]


def figure(draw: Callable[[Any], None], inches: tuple[float, float] = (7, 3.2)) -> str:
    """The data URL of what `draw` puts on a pair of axes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    image = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # Of glyphs that it lacks.
        canvas = Figure(inches, layout="constrained")
        draw(canvas.add_subplot())
        canvas.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
