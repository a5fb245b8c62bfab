"""Self-contained HTML pages. Templates escape all text, and figures are embedded as images."""

import base64
import importlib.metadata
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

_STYLE: Any = {
    "font.family": "sans-serif",
    "font.size": 10,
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
    return environment.get_template(template).render(version=version, **values)


def figure(draw: Callable[[Any], None]) -> str:
    """The data URL of what `draw` puts on a pair of axes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    image = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # Of glyphs that it lacks.
        canvas = Figure((7, 3.2), layout="constrained")
        draw(canvas.add_subplot())
        canvas.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
