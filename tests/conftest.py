import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

# Each core has a worker, and a worker's BLAS threads would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
pytest.register_assert_rewrite("operating")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(os.environ.get("CITYBOOK_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


def present(path, what):
    """CI must have everything, so there an absence fails the test instead of skipping it."""
    if path is None or not Path(path).exists():
        (pytest.fail if os.environ.get("CITYBOOK_NO_SKIPS") else pytest.skip)(f"needs {what}")
    return Path(path)


@pytest.fixture(scope="session")
def user_files():
    return present(SHARED_DATA / "user-files", "user-files/ under CITYBOOK_TEST_DATA")


@pytest.fixture(scope="session")
def published():
    """The folder of published data sets, which CITYBOOK_DATA then names."""
    folder = present(SHARED_DATA / "published", "published/ under CITYBOOK_TEST_DATA")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CITYBOOK_DATA", str(folder))
        yield folder


@pytest.fixture(scope="session")
def chromium():
    return present(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium on PATH")


@pytest.fixture(scope="session")
def quarto():
    return present(shutil.which("quarto"), "Quarto on PATH")


@pytest.fixture
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def browser_page(browser):
    """A Chromium page with no network. `problems` lists its failed requests and script errors."""
    page = browser.new_context(offline=True).new_page()
    page.problems = []
    page.on("requestfailed", lambda request: page.problems.append(request.url))
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    return page


@pytest.fixture(scope="session")
def run_chapter(tmp_path_factory):
    """Run a chapter to HTML, and give its output folder, its results and the report's text."""
    import html
    import json
    import re
    from types import SimpleNamespace

    from citybook.publish.run import run

    def run_it(chapter, *, full=False, **parameters):
        folder = tmp_path_factory.mktemp(chapter)
        given = {name: str(v) if isinstance(v, Path) else v for name, v in parameters.items()}
        run(chapter, given, folder, formats=["html"], full=full)
        page = (folder / "report.html").read_text(encoding="utf-8")
        prose = re.sub(r"<(script|style|details)\b.*?</\1>", "", page, flags=re.DOTALL)
        return SimpleNamespace(
            folder=folder,
            results=json.loads((folder / "results.json").read_bytes()),
            text=" ".join(html.unescape(re.sub(r"<[^>]+>", "", prose)).split()),
        )

    return run_it


@pytest.fixture
def run_cells(monkeypatch, tmp_path):
    """Run a chapter's cells in this process, where a test can break the code. Nothing is drawn."""
    from types import SimpleNamespace

    import pandas as pd

    from citybook.common.markup import MIME_TYPE, OUTPUT_VARIABLE, unescape
    from citybook.publish.execute import _is_in
    from citybook.publish.pages import find_chapter, read_notebook
    from citybook.report import session, style

    shown, folder = [], tmp_path / "out"
    monkeypatch.setattr(session, "display", lambda bundle, **_: shown.append(bundle[MIME_TYPE]))
    monkeypatch.setattr(style, "render", lambda figure: ("", b""))
    monkeypatch.setenv(OUTPUT_VARIABLE, str(folder))

    def run(chapter, *, view="report", **parameters):
        shown.clear()
        for name, value in parameters.items():
            if isinstance(value, pd.DataFrame):
                parameters[name] = tmp_path / f"{name}.parquet"
                value.to_parquet(parameters[name])
        given = {name: str(v) if isinstance(v, Path) else v for name, v in parameters.items()}
        names = {"In": []}
        for cell in read_notebook(find_chapter(chapter).path).cells:
            if cell.cell_type == "code" and _is_in(view, cell):
                names["In"].append(cell.source)
                exec(cell.source, names)
                if "parameters" in cell.metadata.get("tags", ()):
                    names |= given
        last = {item["kind"]: item for item in shown}
        return SimpleNamespace(
            names=names,
            shown=list(shown),
            folder=folder,
            text=unescape(" ".join(item.get("markdown", "") for item in shown)),
            **{part: unescape(last[part]["markdown"]) for part in ("findings", "trust")},
            **{part: last["results"]["results"][part] for part in ("values", "excluded")},
            table=lambda name, **options: pd.read_csv(folder / f"tables/{name}.csv", **options),
        )

    yield run
    session._NOTEBOOK_SETTINGS.close()


@pytest.fixture
def serve():
    """Serve `answer(path)` on loopback. Gives the address, and the list of paths asked for.

    An answer is a body, None for a 404, or a status, headers and a body.
    """
    servers = []

    def start(answer):
        requested = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requested.append(self.path)
                body = answer(self.path)
                plain = (404 if body is None else 200, {}, body)
                status, headers, body = body if isinstance(body, tuple) else plain
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body or b"")

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}", requested

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
