"""Who may talk to the server, and how it starts and ends."""

import json
import signal
import sys
from contextlib import ExitStack
from http.client import HTTPConnection
from socket import create_connection
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tanul.cli import main
from tanul.playground.app import MOST_TABS


def get(address, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", "/", headers=headers)
    return connection.getresponse()


def talk(address, host=None, **options):
    """`host` changes only the header: the line always leads to our own server."""
    own = urlsplit(address)
    host = host or own.netloc
    line = create_connection((own.hostname, own.port))
    return connect(f"ws://{host}/talk", sock=line, **{"origin": f"http://{host}"} | options)


def test_only_its_own_page_is_answered(address):
    assert "default-src 'none'" in get(address).headers["Content-Security-Policy"]
    assert get(address).status == 200
    assert get(address, Host="other.invalid").status == 403
    assert get(address, Origin="http://other.invalid").status == 403
    for wrong in ({"origin": "http://other.invalid"}, {"origin": None}, {"host": "other.invalid"}):
        with pytest.raises(InvalidStatus, match="403"), talk(address, **wrong):
            pass


def test_a_bad_question_gets_a_message(address):
    with talk(address) as tab:
        most = json.loads(tab.recv())["bytes"]
        large = {"ask": "upload", "name": "a.csv", "content": "AAAA" * (most // 3 + 1)}
        for question, cause in [
            ("[", "JSON"), ('{"ask": "learn"}', "no data"), (json.dumps(large), "20 MB"),
        ]:  # fmt: skip
            tab.send(question)
            assert cause in json.loads(tab.recv())["error"]


def test_a_busy_port_is_named(address, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["playground", "--no-browser", "--port", str(urlsplit(address).port)])
    assert "is in use" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_tabs_are_limited_and_ctrl_c_ends_it_while_they_are_open(own_server):
    process, address = own_server
    with ExitStack() as tabs:
        for _ in range(MOST_TABS):
            tabs.enter_context(talk(address)).recv()
        with pytest.raises(ConnectionClosed, match="1013"):
            tabs.enter_context(talk(address)).recv()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
