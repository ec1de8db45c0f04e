import html
import re
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from farout.ui.server import serving
from tests.audit.conftest import bucket, project, sales  # noqa: F401


class App:
    """A client of the running app that is logged in, for the table `sales`."""

    def __init__(self, address, client):
        self.address, self.client = address, client

    def page(self, path, status=200, **query):
        response = self.client.get(f"/tables/sales{path}", params=query, headers={"Accept": "text/html"})
        assert response.status_code == status, response.text
        return response.text

    def text(self, path, **query):
        body = re.sub(r"<[^>]*>", " ", self.page(path, **query))
        return " ".join(html.unescape(body).split())

    def queue(self, **query):
        """The ids of the findings on one page of the queue, each with its value."""
        items = re.findall(r'<li data-finding="(.*?)">.*?<strong>(.*?)<', self.page("/queue", **query), re.S)
        return {name: float(value.replace(",", "").replace("infinity", "inf")) for name, value in items}

    def values(self, **query):
        return list(self.queue(**query).values())

    def finding(self, value):
        return next(name for name, shown in self.queue().items() if shown == value)

    def chart(self, value, by):
        return self.client.get(f"/tables/sales/findings/{self.finding(value)}/neighbours?by={by}").json()

    def post(self, path, status=200, reviewer="Ada", **fields):
        response = self.client.post(f"/tables/sales{path}", json={"reviewer": reviewer, **fields})
        assert response.status_code == status, response.text
        return response.json()

    def decide(self, value, decision, **fields):
        return self.post("/decisions", findings=[self.finding(value)], decision=decision, **fields)


@pytest.fixture
def start(project):  # noqa: F811
    """Start an app on the project's output folder, or on another."""
    with ExitStack() as stack:

        def start_app(output=None, **options):
            config = None if output else Path("farout.yaml")
            address = stack.enter_context(
                serving(output or project.output, config, port=0, direct=True, **options)
            )
            headers = {"Authorization": f"Bearer {address.token}"}
            client = httpx.Client(
                base_url=address.url, headers=headers, trust_env=False, timeout=60, verify=False
            )
            return App(address, stack.enter_context(client))

        yield start_app


@pytest.fixture
def app(project, sales, start):  # noqa: F811
    """The app on one run of `sales`, whose flags are 1400 (id 104) and 119 (id 129)."""
    project.write(sales | {"note": [f"note-{i}" for i in range(40)]})
    project.configure(key="id", group_by="store", treat={"extreme": "cap"})
    project.run()
    return start()
