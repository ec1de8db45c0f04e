"""Take docs/report.png and docs/ui.png from a fresh demo. It needs Chromium on PATH.

uv run python -m docs.screenshots
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from farout.cli.main import main
from farout.ui.server import serving
from tests.browsers import QUIET

DOCS = Path(__file__).parent


def take(demo: Path) -> None:
    main(["demo", "--direct", "--json", "--output", str(demo)])
    (report,) = demo.glob("runs/*/*/report.html")
    with serving(demo / "runs", demo / "farout.yaml", port=0) as app, sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET.split()
        ).new_page()
        page.set_viewport_size({"width": 1150, "height": 1560})
        page.goto(report.as_uri())
        page.screenshot(path=DOCS / "report.png")
        page.set_viewport_size({"width": 1280, "height": 780})
        page.goto(app.login_url)
        page.get_by_role("link", name="Review").click()
        page.locator("#neighbours svg").first.wait_for()
        page.screenshot(path=DOCS / "ui.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        take(Path(folder))
