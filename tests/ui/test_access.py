"""Who the app answers."""

import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from farout.errors import InputError
from farout.ui.server import serving


def test_only_the_token_logs_in(app, project):
    client, run = app.client, project.json("runs")["runs"][0]["run_id"]
    report = f"/files/sales/{run}/report.html"
    del client.headers["Authorization"]
    for path in ("/", "/tables/sales/queue", report, "/?token=wrong", "/?token=", "/?token=é"):
        assert client.get(path).status_code == 401
    app.post("/run", 401)
    login = client.get(app.address.login_url)
    assert login.headers["location"] == "/" and "HttpOnly" in login.headers["set-cookie"]
    assert "script-src 'self'" in client.get("/").headers["content-security-policy"]
    assert "connect-src" not in client.get(report).headers["content-security-policy"]
    assert client.get(report.replace("report.html", "treated.parquet")).status_code == 404


def test_other_sites_are_refused_though_logged_in(app, start):
    body = {"reviewer": "Ada", "decision": "accept", "findings": list(app.queue())}
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
    ):
        assert app.client.post("/tables/sales/decisions", json=body, headers=headers).status_code == 403
        assert app.client.get("/tables/sales/queue", headers=headers).status_code == 403
    assert app.values() == [1400, 119]
    assert start(hosts=["Proxy.example"]).client.get("/", headers={"Host": "proxy.example"}).is_success


def test_it_listens_on_loopback_and_names_a_port_in_use(app, project):
    port = app.client.base_url.port
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]
    with pytest.raises(InputError, match="already in use"), serving(project.output, port=port):
        pass


def test_the_command_prints_its_address_and_stops_on_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "farout", "ui", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = [process.stdout.readline() for _ in range(2)][1].split()[-1]
            assert "No runs yet" in httpx.get(address, follow_redirects=True, trust_env=False).text
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []
