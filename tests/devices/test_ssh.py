"""`--on`, against an OpenSSH server that the test starts on loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import compress
from compress.devices import worker
from compress.devices.ssh import over_ssh

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "tmp").mkdir()
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
    }
    settings |= {"StrictModes": "no", "PidFile": "none", "UsePAM": "yes", "SetEnv": f"TMPDIR={folder / 'tmp'}"}
    settings |= {"PasswordAuthentication": "no", "KbdInteractiveAuthentication": "no"}
    (folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    with subprocess.Popen(
        [shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-e", "-f", folder / "config"], stderr=subprocess.PIPE
    ) as sshd:
        try:
            assert b"listening" in sshd.stderr.readline()
            command = f"ssh -F none -i {folder / 'user'} -o UserKnownHostsFile={folder / 'known'} -o BatchMode=yes"
            yield SimpleNamespace(command=command, host=f"ssh://127.0.0.1:{port}", temporary=folder / "tmp")
        finally:
            sshd.terminate()


@pytest.fixture
def device(server, monkeypatch):
    monkeypatch.setenv("COMPRESS_SSH", server.command)
    yield server.host + sys.executable
    assert not list(server.temporary.iterdir())


def test_eval_check_and_bench_measure_there(cli, device, bundle, float_bundle, dev):
    there = compress.eval(bundle, dev, on=device)
    assert (there.score, there.measured_on.endswith("over SSH")) == (compress.eval(bundle, dev).score, True)
    assert compress.check(bundle, float_bundle, dev, on=device, max_latency_ratio=1000).passed
    timed = json.loads(cli("bench", bundle, float_bundle, "--on", device, "--rows", 8, "--json").out)
    assert timed["remote"]
    assert all(model["p50_ms"] > 0 and model["peak_mb"] > 0 for model in timed["models"])


def test_a_devices_latency_table_prices_pruning_and_runs(cli, device, model, train):
    assert cli("bench", model, "--on", device, "--rows", 8, "--save-latency-table", "table.json").code == 0
    stored = json.loads(Path("table.json").read_text())
    # On a device where only neurons take time, no head should go.
    for kind, ms in {"attention": 1e-6, "feed_forward": 1.0}.items():
        for name in (kind, f"last_{kind}"):
            stored["table"][name]["ms"] = [[ms / 32, ms], [ms / 32, ms]]
    Path("table.json").write_text(json.dumps(stored))
    pruned = compress.prune(model, train, speedup=1.5, latency_table="table.json", out="pruned")
    assert [layer["heads"] for layer in pruned.model.layers] == [4, 4, 4]
    assert sum(layer["ffn"] for layer in pruned.model.layers) < 270
    compress.run(model, train, latency_table="table.json", set=["stages=[]"], out="run")
    assert stored["table"]["cpu"] in Path("run/recipe.yaml").read_text()


def test_a_dropped_connection_leaves_nothing_there(device, server, bundle, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **named: started.append(start(*given, **named)) or started[0]
    )
    with pytest.raises(compress.CompressError, match="ended early"), over_ssh(device) as there:
        name = there.put(bundle)
        assert list(server.temporary.glob(f"*/{name}/model.onnx"))
        started[0].kill()
        started[0].wait()
        there.call(worker.digest_of_tokens, name, ["a"])
    for _ in range(100):
        time.sleep(0.1 * any(server.temporary.iterdir()))


def test_what_cannot_be_reached_is_explained(cli, device, server, bundle, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for address, message in [
        (f"{server.host}{tmp_path}/bare/bin/python", "pip install numpy onnxruntime"),
        (f"{server.host}/no such/python; touch {server.temporary}/ran", "Cannot start Python"),
        ("ssh://-oProxyCommand=x", "takes an address"),
    ]:
        outcome = cli("bench", bundle, "--on", address)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err
