"""Interactive figures: a Vega-Lite spec beside the static image, and the script that swaps them."""

import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from citybook.common.resources import cache_folder
from citybook.publish.programs import ASSETS


def spec_element(figure_id: str, spec: dict[str, Any]) -> str:
    """The spec as inert JSON, which no text inside it can break out of."""
    text = json.dumps(spec, separators=(",", ":"), sort_keys=True).replace("<", r"\u003c")
    return f'<script type="application/json" data-figure="{figure_id}">{text}</script>'


@cache
def viewer_script() -> str:
    """Vega, and the code that draws every spec on the page."""
    return _vega() + (ASSETS / "figures.js").read_text(encoding="utf-8")


def _vega() -> str:
    """Bundling takes most of a second, so the bundle is kept in the user's cache."""
    kept = cache_folder() / "compiled" / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_bytes().decode()
    import vl_convert

    exports = "window.vegaEmbed = vegaEmbed;"
    # Outside a function, the bundle's globals collide with the theme's.
    bundle = f"(function () {{\n{vl_convert.javascript_bundle(exports)}\n}})();\n"
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=kept.parent, delete=False) as partial:
            partial.write(bundle.encode())
        Path(partial.name).replace(kept)
    return bundle
