"""The hub's faults, from a stand-in on this machine that serves one model."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

NAME, COMMIT = "someone/tiny", "c0ffee" * 6 + "0000"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        name = path.rpartition("/")[2]
        if hub.fault == "down":
            self.reply(503)
        elif NAME not in path:
            self.reply(401, headers={"X-Error-Code": "RepoNotFound"})
        elif "/tree/" in path:
            listed = [{"type": "file", "path": x, "size": len(y), "oid": digest(y)} for x, y in hub.files.items()]
            self.reply(200, json.dumps(listed).encode())
        elif path.startswith("/api/"):
            self.reply(200, json.dumps({"id": NAME, "sha": COMMIT}).encode())
        elif hub.fault == "gated":
            self.reply(403, headers={"X-Error-Code": "GatedRepo"})
        else:
            headers = {"ETag": digest(hub.files[name]), "X-Repo-Commit": COMMIT}
            self.reply(200, hub.files[name], headers, hub.fault == "cut" and name == "model.safetensors")

    do_HEAD = do_GET

    def reply(self, status, body=b"", headers=None, is_cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def log_message(self, *_):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub(monkeypatch, model, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.fault = {path.name: path.read_bytes() for path in model.iterdir()}, None
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("time.sleep", lambda _: None)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_misspelt_or_gated_model(failing, hub):
    assert "Check its spelling" in failing(2, "predict", "someone/tinny", "good1")
    hub.fault = "gated"
    assert "is gated" in failing(2, "predict", NAME, "good1")


def test_a_download_that_broke_off_is_finished_by_the_same_command(cli, failing, hub):
    hub.fault = "cut"
    assert "broke off" in failing(3, "predict", NAME, "good1")
    hub.fault = "down"
    assert "broke off" in failing(3, "predict", NAME, "good1")
    hub.fault = None
    assert cli("predict", NAME, "good1").out.startswith("positive")


def test_a_warm_cache_needs_no_hub(cli, failing, hub):
    hub.fault = "down"
    assert "did not supply it" in failing(2, "predict", NAME, "good1")
    hub.fault = None
    answer = cli("predict", NAME, "good1").out
    assert answer.startswith("positive")
    hub.files, hub.fault = {}, "down"
    assert cli("predict", NAME, "good1") == (0, answer, "")
    # Now it hangs up on every caller.
    hub.verify_request = lambda *_: False
    assert cli("predict", NAME, "good1") == (0, answer, "")
