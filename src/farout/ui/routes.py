"""The app's addresses, and how its errors are shown."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

from farout.errors import FaroutError, InputError
from farout.plain import plain
from farout.reports.document import STATIC, render
from farout.reports.index import run_rows
from farout.secrets import scrub
from farout.store.files import INDEX, REPORT
from farout.store.remote.mirror import fetch
from farout.ui.access import HEADERS, REPORT_POLICY, Access
from farout.ui.actions import decisions
from farout.ui.actions.holds import Approval, end_hold
from farout.ui.actions.rerun import Reruns
from farout.ui.pages.decided import decided_page
from farout.ui.pages.neighbours import neighbours
from farout.ui.pages.overview import heading, summary
from farout.ui.pages.queue import finding_detail, queue_page
from farout.ui.pages.row_history import row_page
from farout.ui.queue import Filter
from farout.ui.site import Site
from farout.ui.table import Table

_LISTED_RUNS = 200
_TITLES = {401: "Log in", 403: "Refused", 404: "Not found", 409: "Out of date"}


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def _page(site: Site, template: str, table: Table, tab: str, values: dict[str, Any]) -> HTMLResponse:
    return HTMLResponse(
        render(f"app/{template}", **{"table": heading(table, site.reruns), "tab": tab} | values)
    )


Current = Annotated[Site, Depends(_site)]
router = APIRouter()


@router.get("/")
def overview(site: Current) -> HTMLResponse:
    tables, unreadable = [], {}
    for name in site.names():
        try:
            with site.table(name) as table:
                tables.append(summary(table, site.reruns))
        except FaroutError as error:
            unreadable[name] = str(error)
    tables.sort(key=lambda each: each["status"] == "passed")
    output = site.record.location
    return HTMLResponse(render("app/overview.html", output=output, tables=tables, unreadable=unreadable))


@router.get("/tables/{name}")
def table_summary(site: Current, name: str) -> HTMLResponse:
    with site.table(name) as table:
        runs = run_rows(table.runs[:_LISTED_RUNS], "/files/")
        values = {"table": summary(table, site.reruns), "runs": runs, "total_runs": len(table.runs)}
        return _page(site, "table.html", table, "", values)


class QueueQuery(Filter, frozen=True):
    page: int = 1
    finding: str = ""


@router.get("/tables/{name}/queue")
def queue(site: Current, name: str, query: Annotated[QueueQuery, Query()]) -> HTMLResponse:
    with site.table(name) as table:
        wanted = Filter(**query.model_dump())
        return _page(
            site, "queue.html", table, "/queue", queue_page(table, wanted, query.page, query.finding)
        )


@router.get("/tables/{name}/findings/{finding}")
def finding(site: Current, name: str, finding: str) -> HTMLResponse:
    with site.table(name) as table:
        detail = finding_detail(table, decisions.open_finding(table, finding))
        return HTMLResponse(render("app/finding.html", finding=detail))


@router.get("/tables/{name}/findings/{finding}/neighbours")
def chart(site: Current, name: str, finding: str, by: str) -> JSONResponse:
    with site.table(name) as table:
        return JSONResponse(plain(neighbours(table, site.lookup, decisions.open_finding(table, finding), by)))


@router.get("/tables/{name}/decided")
def decided(site: Current, name: str, search: str = "", page: int = 1) -> HTMLResponse:
    with site.table(name) as table:
        return _page(site, "decided.html", table, "/decided", decided_page(table, search, page))


@router.get("/tables/{name}/row")
def row(
    site: Current,
    name: str,
    key: Annotated[list[str] | None, Query()] = None,
    skip: Annotated[int, Query(ge=0)] = 0,
) -> HTMLResponse:
    with site.table(name) as table:
        return _page(site, "row.html", table, "/row", row_page(table, site.lookup, key or [], skip))


@router.post("/tables/{name}/decisions")
def decide(site: Current, name: str, request: decisions.Decision) -> JSONResponse:
    with site.deciding(name) as table:
        return JSONResponse(decisions.decide(table, request))


@router.post("/tables/{name}/undo")
def undo(site: Current, name: str, request: decisions.Undo) -> JSONResponse:
    with site.deciding(name) as table:
        return JSONResponse(decisions.undo(table, request))


@router.post("/tables/{name}/approvals")
def approve(site: Current, name: str, request: Approval) -> JSONResponse:
    return JSONResponse(end_hold(_reruns(site, name).project, name, request))


@router.get("/tables/{name}/run")
def run_progress(site: Current, name: str) -> JSONResponse:
    return JSONResponse(asdict(_reruns(site, name).progress(name)))


@router.post("/tables/{name}/run")
def run_again(site: Current, name: str, request: decisions.Signed) -> JSONResponse:
    return JSONResponse(asdict(_reruns(site, name).start(name, request.reviewer)))


@router.get(f"/files/{INDEX}")
def index(site: Current) -> FileResponse:
    if site.record.mirror:
        site.record.mirror.objects.download("", [INDEX], site.record.output)
    return _stored_page(site.record.output / INDEX)


@router.get("/files/{name}/{run_id}/report.html")
def report(site: Current, name: str, run_id: str) -> FileResponse:
    with site.table(name) as table:
        folders = [run["path"] for run in table.runs if run["run_id"] == run_id and run["path"]]
    return _stored_page(fetch(Path(folders[0]), REPORT) / REPORT if folders else None)


def _stored_page(path: Path | None) -> FileResponse:
    if path is None or not path.is_file():
        raise HTTPException(404, "There is no such report. Its run may have been pruned.")
    return FileResponse(path, headers={"Content-Security-Policy": REPORT_POLICY})


def _reruns(site: Site, name: str) -> Reruns:
    if site.reruns is None:
        raise InputError("That needs the table's config. Start the app with `farout ui --config FILE`.")
    site.check(name)
    return site.reruns


def create_app(site: Site, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.state.site = site
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (FaroutError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        static = request.url.path.startswith("/static/")
        if refusal := access.refusal(request):
            response = _message(request, 403, refusal)
        elif redirect := access.log_in(request):
            response = redirect
        elif static or access.is_logged_in(request):
            try:
                response = await answer(request)
            except Exception as error:  # as the commands do: a traceback could show a secret
                response = _message(request, 500, scrub(f"{type(error).__name__}: {error}"))
        else:
            response = _message(
                request, 401, "Open the address that `farout ui` printed, or paste its token."
            )
        for header, value in (HEADERS | ({"Cache-Control": "no-cache"} if static else {})).items():
            response.headers.setdefault(header, value)
        return response

    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _message(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return _message(request, 400, f"Cannot use `{first['loc'][-1]}`: {first['msg']}.")
    status = (
        409 if isinstance(error, decisions.OutOfDateError) else 400 if isinstance(error, InputError) else 500
    )
    return _message(request, status, scrub(str(error)))


def _message(request: Request, status: int, message: str) -> Response:
    """JSON for the app's scripts, and a page for a person."""
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"message": message}, status)
    title = _TITLES.get(status, "That did not work")
    return HTMLResponse(render("app/message.html", title=title, message=message, login=status == 401), status)
