"""Files on object storage."""

import gzip
import http.client
import io
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from farout import buckets, secrets
from farout.buckets import Bucket
from farout.errors import InputError, TransientError
from farout.schemas.sections.source import Source
from farout.sources.extract import fingerprint
from tests.servers import free_port


def put(s3, key, content):
    if isinstance(content, dict):
        pq.write_table(pa.table(content), buffer := io.BytesIO())
        content = buffer.getvalue()
    s3.place(key).store.put(key, content)


@contextmanager
def serving(answer):
    """A loopback server that gives `answer(request)` as (status, headers, body), and lists its requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            status, headers, body = answer(self)
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_PUT = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_folders_globs_and_single_objects(read, s3, tmp_path):
    put(s3, "sources/sales/year=2024/a b%20c.parquet", {"x": [2024.5]})
    put(s3, "sources/sales/year=2023/000000_0", {"x": [2023.5]})
    put(s3, "sources/sales/year=2023_$folder$", b"")
    put(s3, "sources/sales2/p.parquet", {"x": [0.0]})
    for source in ("sales", "sales/", "sales/*/*"):
        found = read(s3.place(f"sources/{source}").url(), options=s3.options)
        assert found.table.to_pydict() == {"x": [2023.5, 2024.5], "year": [2023, 2024]}
    source, fingerprints = Source(path=s3.place("sources/t.csv.gz").url(), options=s3.options), set()
    for x in (1.5, 2.5):
        put(s3, "sources/t.csv.gz", gzip.compress(f"a;x\nb;{x}\n".replace(".", ",").encode()))
        found = read(source.path, options=s3.options)
        assert found["x"] == [x]
        assert found.snapshot.fingerprint == fingerprint(source, tmp_path)
        fingerprints.add(found.snapshot.fingerprint)
    assert len(fingerprints) == 2


def test_a_folder_inside_a_lake_is_refused(read, s3):
    put(s3, f"inside/t/_delta_log/{0:020}.json", b"{}")
    put(s3, "inside/t/day=1/p.parquet", {"x": [1]})
    with pytest.raises(InputError, match="deleted rows"):
        read(s3.place("inside/t/day=1").url(), options=s3.options)


def test_a_503_is_retried(read, s3):
    put(s3, "flaky/t.csv", b"x\n1\n")

    def answer(request):
        if len(requests) % 3 == 1:
            return 503, [("Content-Length", "0")], b""
        connection = http.client.HTTPConnection(s3.endpoint.removeprefix("http://"))
        connection.request(request.command, request.path, headers=dict(request.headers))
        with connection.getresponse() as response:
            return response.status, response.getheaders(), response.read()

    with serving(answer) as (endpoint, requests):
        assert read(s3.place("flaky").url(), options=s3.options | {"endpoint": endpoint})["x"] == [1]


def test_aws_variables_and_profiles_are_used(read, s3, tmp_path, monkeypatch):
    put(s3, "profile/t.csv", b"x\n1\n")
    (tmp_path / "keys").write_text("[lake]\naws_access_key_id = a\naws_secret_access_key = a-secret-key\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_PROFILE", "lake")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    assert read(s3.place("profile/t.csv").url())["x"] == [1]


def test_failures(read, s3, monkeypatch):
    monkeypatch.setitem(buckets._RETRIES, "max_retries", 1)
    for path in (f"{s3.bucket}/none.csv", "no-such-bucket/t.csv"):
        with pytest.raises(InputError, match=r"no file at|Cannot use"):
            read(f"s3://{path}", options=s3.options)
    with pytest.raises(InputError, match="'region'"):
        read("s3://b/t.csv", options=s3.options | {"regoin": "x"})
    with pytest.raises(InputError, match="credentials in `options`"):
        read("s3://key:secret@b/t.csv", options=s3.options)
    with pytest.raises(TransientError) as caught:
        read("s3://b/t.csv", options=s3.options | {"endpoint": f"http://127.0.0.1:{free_port()}"})
    assert s3.secret_key not in str(caught.value)


@pytest.mark.parametrize(
    "name", ["secret_key", "account_key", "sas_key", "service_account_key", "bearer_token"]
)
def test_each_clouds_keys_are_masked(name):
    assert secrets.mask({"publish": {"options": {name: "k3y"}}}) == {"publish": {"options": {name: "***"}}}


@pytest.mark.parametrize("url", ["s3://b/t", "gs://b/t", "az://b/t"])
def test_no_client_is_built_without_credentials(url, tmp_path, monkeypatch):
    with serving(lambda request: (404, [], b"")) as (endpoint, requests):
        # This server stands in for the metadata service, which such a client would ask.
        variables = {"HOME": str(tmp_path), "AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint}
        monkeypatch.setattr("os.environ", variables)
        with pytest.raises(InputError, match="no credentials"):
            Bucket.at(url, {"endpoint": endpoint}).storage_options()
    assert requests == []
