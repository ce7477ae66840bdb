"""Sidecars start and end with their users, and pickles carry no secrets."""

import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import is_served, python, run, serve, step, wait_until

import fitstore

SPEC = {"steps": [step("minmax", "x")]}


def fitted(client):
    client.fit("scale", {"x": [0, 10]}, SPEC)
    return client


def serves(client):
    return client.transform("scale@1", {"x": 5}).features == {"x": 0.5}


@pytest.mark.parametrize("directory", ["store", "-50%41 #?가", "long" * 40], ids=["plain", "odd", "long"])
def test_a_sidecar_ends_with_its_block_and_its_store_stays(tmp_path, monkeypatch, directory):
    monkeypatch.chdir(tmp_path)
    with fitstore.local(directory) as client:
        assert serves(fitted(client))
        assert client.is_serving()
    assert not is_served(tmp_path / directory)
    with pytest.raises(fitstore.FitstoreError, match="is closed"):
        serves(client)
    with fitstore.local(directory) as client:
        assert serves(client)


def test_a_sidecar_ends_with_the_last_of_its_clients(tmp_path):
    first = fitted(fitstore.local(tmp_path))
    second = fitstore.local(tmp_path)
    first.close()
    assert is_served(tmp_path)
    del second
    gc.collect()
    assert not is_served(tmp_path)


def holder(store, then="input()"):
    code = f"import fitstore, os, sys; client = fitstore.local(sys.argv[1]); print(flush=True); {then}"
    process = subprocess.Popen([sys.executable, "-c", code, store], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_a_sidecar_has_ended_when_its_process_has(tmp_path):
    python("import fitstore, sys; client = fitstore.local(sys.argv[1])", tmp_path)
    assert not is_served(tmp_path)


@pytest.mark.parametrize("then", ["input()", "os.fork(); sys.stdin.read()"], ids=["alone", "with a forked child"])
def test_a_killed_process_leaves_no_sidecar(tmp_path, then):
    with holder(tmp_path, then) as process:
        assert is_served(tmp_path)
        process.send_signal(signal.SIGKILL)
        wait_until(lambda: not is_served(tmp_path))


def test_forked_workers_share_their_parents_sidecar(tmp_path):
    code = """
import fitstore, multiprocessing, sys
client = fitstore.local(sys.argv[1])
fit = client.fit("scale", {"x": [0, 10]}, {"steps": [{"kind": "minmax", "columns": ["x"]}]}, draft=True)
def work(x):
    return client.transform(fit.reference, {"x": x}).features["x"]
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, [1, 2, 3]), work(4))
"""
    assert python(code, tmp_path) == "[0.1, 0.2, 0.3] 0.4\n"


def test_local_uses_a_running_server_and_leaves_it_running(tmp_path):
    with serve(tmp_path) as address:
        with fitstore.local(tmp_path) as client:
            fitted(client)
        assert serves(fitstore.connect(address))
        assert serves(fitstore.connect(f"unix:{tmp_path}/run/server.sock"))


@pytest.mark.parametrize("use", [serves, lambda client: client.list_versions("scale")], ids=["transform", "other"])
def test_a_client_outlives_the_process_whose_sidecar_it_used(tmp_path, use):
    with holder(tmp_path) as process, fitstore.local(tmp_path) as client:
        assert serves(fitted(client))
        process.communicate(b"\n")
        assert use(client)
    assert not is_served(tmp_path)


def test_processes_that_come_and_go_share_a_store(tmp_path):
    code = """
import fitstore, sys
for top in range(1, 9):
    with fitstore.local(sys.argv[1]) as client:
        fit = client.fit("scale", {"x": [0, top]}, {"steps": [{"kind": "minmax", "columns": ["x"]}]})
        print(client.transform(fit.reference, {"x": top}).features["x"], client.get_version(fit.reference).version)
"""
    with ThreadPoolExecutor(3) as pool:
        printed = set(pool.map(lambda _: python(code, tmp_path), range(3)))
    assert printed == {"".join(f"1.0 {version}\n" for version in range(1, 9))}
    assert not is_served(tmp_path)


def test_a_sidecar_that_cannot_start_says_why(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(fitstore.UnavailableError, match="holds other files and is not a store"):
        fitstore.local(tmp_path)
    monkeypatch.setenv("FITSTORE_BINARY", str(tmp_path / "absent"))
    with pytest.raises(fitstore.UnavailableError, match="FITSTORE_BINARY"):
        fitstore.local(tmp_path / "store")


def test_an_absent_server_is_named_and_found_once_it_runs(tmp_path):
    client = fitstore.connect(f"unix:{tmp_path}/run/server.sock")
    with pytest.raises(fitstore.UnavailableError, match=r"server\.sock"):
        fitted(client)
    assert not client.is_serving()
    with serve(tmp_path):
        wait_until(client.is_serving)
        assert serves(fitted(client))


def test_a_timeout_ends_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = fitstore.connect(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
        for use in (serves, fitted):
            with pytest.raises(fitstore.UnavailableError) as caught:
                use(client)
            assert caught.value.reason == "DEADLINE_EXCEEDED"


def test_the_environment_names_the_default_server_and_store(address, tmp_path, monkeypatch):
    monkeypatch.setenv("FITSTORE_SERVER", address)
    monkeypatch.setenv("FITSTORE_STORE", str(tmp_path))
    assert fitstore.connect().get_version("churn@prod").version == 1
    with fitstore.local() as client:
        assert is_served(tmp_path)
        assert client.list_pipelines() == []


def test_a_pickled_client_works_in_another_process(tmp_path, address):
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).get_version(sys.argv[2]).version)"
    assert python(code, pickle.dumps(fitstore.connect(address)).hex(), "churn@prod") == "1\n"
    with fitted(fitstore.local(tmp_path)) as client:
        pickled = pickle.dumps(client).hex()
        assert python(code, pickled, "scale@1") == "1\n"
        assert is_served(tmp_path)
    assert python(code, pickled, "scale@1") == "1\n"
    assert not is_served(tmp_path)


def test_a_pickle_leaves_out_the_token_and_says_so(address, tmp_path, monkeypatch):
    client = fitstore.connect(address, token="s3cret")
    pickled = pickle.dumps(client)
    assert b"s3cret" not in pickled
    assert "s3cret" not in repr(client)
    with pytest.raises(fitstore.AccessError, match="FITSTORE_TOKEN_FILE"):
        pickle.loads(pickled).list_pipelines()
    monkeypatch.setenv("FITSTORE_TOKEN_FILE", str(tmp_path / "token"))
    (tmp_path / "token").write_text("# none yet\n")
    with pytest.raises(fitstore.AccessError, match="holds no token"):
        pickle.loads(pickled).list_pipelines()
    (tmp_path / "token").write_text("s3cret\n")
    assert pickle.loads(pickled).list_pipelines()


def test_a_pickle_keeps_only_the_paths_of_secret_files(address, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("s3cret\n")
    pickled = pickle.dumps(fitstore.connect(address, token=secret))
    assert pickle.loads(pickled).list_pipelines()
    assert b"s3cret" not in pickled + pickle.dumps(fitstore.connect(address, tls_cert=secret, tls_key=secret))
    with pytest.raises(TypeError, match="not its contents") as caught:
        fitstore.connect(address, tls_cert=secret, tls_key="-----BEGIN PRIVATE KEY-----\ns3cret")
    assert "s3cret" not in str(caught.value)
    with pytest.raises(ValueError, match="both"):
        fitstore.connect(address, tls_cert=secret)


def test_tls_never_falls_back_to_plain_text(address):
    with pytest.raises(fitstore.UnavailableError):
        fitstore.connect(address, tls=True).list_pipelines()


def test_optional_libraries_are_imported_only_when_used():
    code = "import fitstore, sys; print({'pandas', 'polars', 'sklearn'} & set(sys.modules), fitstore.sklearn.__name__)"
    assert python(code) == "set() fitstore.sklearn\n"


def test_the_module_runs_the_command():
    assert run(sys.executable, "-m", "fitstore", "--version") == run(os.environ["FITSTORE_BINARY"], "--version")
