import json
from dataclasses import replace

import pytest

from farout import secrets
from farout.errors import InputError
from farout.sources.connection import Database


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", {})


def test_expanded_values_are_scrubbed(monkeypatch):
    monkeypatch.setenv("PW", "p@ss/word")
    monkeypatch.setenv("REGION", "eu")
    assert secrets.expand("postgresql://me:${PW}@db/${REGION}") == "postgresql://me:p%40ss%2Fword@db/eu"
    assert secrets.scrub("p@ss/word p%40ss%2Fword eu queue") == "${PW} ${PW} ${REGION} queue"


def test_the_password_inside_an_expanded_url_is_scrubbed(monkeypatch):
    monkeypatch.setenv("URL", "postgresql://me:hunter2@db/x")
    secrets.expand("${URL}")
    assert secrets.scrub("bad token 'hunter2'") == "bad token '***'"


def test_an_unset_variable_is_named():
    with pytest.raises(InputError, match="NOT_SET_ANYWHERE"):
        secrets.expand("${NOT_SET_ANYWHERE}")


@pytest.mark.parametrize(
    ("setting", "masked"),
    [
        ({"url": "postgresql://me:a@b/c d@db:5432/x"}, {"url": "postgresql://me:***@db:5432/x"}),
        ({"url": "postgresql://db/x?password=a&ssl=1"}, {"url": "postgresql://db/x?password=***&ssl=1"}),
        ({"url": "host=db password='a b'"}, {"url": "host=db password=***"}),
        ({"url": "host=db password = 'a\\' b' port=1"}, {"url": "host=db password = *** port=1"}),
        ({"url": "Server=db;PWD={a b;c}"}, {"url": "Server=db;PWD=***"}),
        ({"url": "postgresql//me:pw@db/x"}, {"url": "postgresql//me:***@db/x"}),
        ({"url": "jdbc:postgresql://me:pw@db/x"}, {"url": "jdbc:postgresql://me:***@db/x"}),
        ({"path": "postgresql:/me:pw@db/x"}, {"path": "postgresql:***@db/x"}),
        ({"path": "C:/data/me@work.csv"}, None),
        ({"path": "s3://lake/me@work.csv"}, None),
        ({"url": "me:pw@account/db"}, {"url": "me:***@account/db"}),
        ({"options": {"secret_key": "s", "region": "r"}}, {"options": {"secret_key": "***", "region": "r"}}),
        ({"options": {"password": 1234}}, {"options": {"password": "***"}}),
        ({"url": "postgresql://me:${secret:pw}@db/x"}, None),
        ({"url": "postgresql://me@db:5432/x"}, None),
        ({"options": {"password": "${PW}"}}, None),
        ({"derived": {"tokens": "a + b"}, "types": {"token_count": "number"}}, None),
        ({"exempt": [{"where": "tokens=0"}], "models": ["cost ~ tokens"]}, None),
    ],
)
def test_mask(setting, masked):
    assert secrets.mask(setting) == (masked or setting)


def test_an_unescaped_password_is_not_taken_for_the_host(tmp_path):
    database = Database.at("postgres://me:a@b/c@127.0.0.1/x", tmp_path)
    assert database.location == "postgresql://me:a%40b%2Fc@127.0.0.1/x"
    assert "a@b" not in repr(database)


@pytest.mark.parametrize("password", [None, "wr0ng@pass/w%rd"])
@pytest.mark.parametrize("table", ["pg_catalog.pg_class", "absent"])
def test_a_password_reaches_no_output_or_file(cli, postgres, tmp_path, tmp_path_factory, password, table):
    server = replace(postgres, password=password or postgres.password)
    config = tmp_path_factory.mktemp("config") / "farout.yaml"
    source = f"{{url: '{server.url}', query: select relpages from {table}}}"
    config.write_text(f"output: {tmp_path}\ntables:\n  t:\n    source: {source}\n    method: iqr\n")
    status, out, err = cli("run", config, "--direct", "--json")
    assert status == (2 if password or table == "absent" else 0)
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert written
    for text in (out.encode(), err.encode(), *written):
        assert not any(part in text for part in (b"pa55word", b"wr0ng", b"w%rd", b"w%25rd"))


@pytest.mark.parametrize(
    "address",
    [
        "host=127.0.0.1 user=me password=Zq7pw",
        "host = 127.0.0.1 password = Zq7pw",
        "postgresql:/me:Zq7pw@127.0.0.1/db",
        "postgresql//me:Zq7pw@127.0.0.1",
        "me:Zq7pw@127.0.0.1/db",
        "://me:Zq7pw@127.0.0.1/db",
        "jdbc:postgresql://127.0.0.1/db?password=Zq7pw",
        "Server=127.0.0.1;Pwd=Zq7pw",
    ],
)
@pytest.mark.parametrize("place", ["source", "source.url", "publish.url", "output", "argument"])
def test_a_malformed_address_is_refused_and_its_password_goes_nowhere(cli, tmp_path, address, place):
    (tmp_path / "t.csv").write_text("x\n1\n2\n")
    key, _, inner = place.partition(".")
    setting = {key: {"url": address, "table": "t"} if inner else address}
    table = {"source": "t.csv"} | (setting if key in ("source", "publish") else {})
    config = tmp_path / "farout.yaml"
    config.write_text(json.dumps({"tables": {"t": table}} | (setting if key == "output" else {})))
    status, out, err = cli("run", *[address] * (key == "argument"), "--direct")
    config.unlink()
    assert status == 2
    assert "Zq7pw" not in out + err
    for path in tmp_path.rglob("*"):
        assert "Zq7pw" not in path.name
        assert not path.is_file() or b"Zq7pw" not in path.read_bytes()


def test_an_address_is_no_output_folder(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x\n1\n2\n")
    status, _, err = cli("run", "t.csv", "--direct", "--output", "ftp://lake/runs")
    assert (status, "Give a folder" in err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_hive_folders_are_no_connection_string(read, tmp_path):
    (tmp_path / "host=a" / "server=b").mkdir(parents=True)
    (tmp_path / "host=a" / "server=b" / "t.csv").write_text("x\n1\n")
    assert read("host=a/server=b")["x"] == [1]
