"""The second serving peer: Triton's Python backend around onnxruntime, from NVIDIA's `nvidia-pytriton` wheel."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import HERE, Served, cached, onnx_file, scratch
from workloads import CATEGORICAL, NUMERIC

CONFIG = f"""
backend: "python"
input {{ name: "num" data_type: TYPE_FP64 dims: [-1, {len(NUMERIC)}] }}
input {{ name: "cat" data_type: TYPE_STRING dims: [-1, {len(CATEGORICAL)}] }}
output {{ name: "features" data_type: TYPE_FP64 dims: [-1, {len(NUMERIC) + len(CATEGORICAL)}] }}
instance_group {{ count: 2 kind: KIND_CPU }}
"""


def install(path: Path) -> None:
    """Triton needs an older NumPy than the other peers, so it has an environment of its own."""
    venv.create(path, symlinks=True, with_pip=True)
    packages = ["nvidia-pytriton", "onnxruntime", "pyarrow<19"]
    subprocess.run([path / "bin" / "python", "-m", "pip", "install", "--quiet", *packages], check=True)


@contextmanager
def triton_server() -> Iterator[Served | None]:
    """Serves `clicks` on loopback. The wheel is for Linux alone."""
    if sys.platform != "linux":
        yield None
        return
    environment = cached("triton", install)
    (home,) = environment.glob("lib/*/site-packages/pytriton/tritonserver")
    with scratch() as models, scratch() as backends, socket.create_server(("127.0.0.1", 0)) as reserved:
        model = models / "clicks"
        port = reserved.getsockname()[1]
        reserved.close()
        (model / "1").mkdir(parents=True)
        (model / "config.pbtxt").write_text(CONFIG)
        shutil.copy(HERE / "triton_model.py", model / "1" / "model.py")
        for needed in (onnx_file(), HERE / "peers.py", HERE / "workloads.py"):
            shutil.copy(needed, model)
        stub = home / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
        (backends / "python").mkdir()
        for part in [stub, *(home / "backends" / "python").iterdir()]:
            (backends / "python" / part.name).symlink_to(part)
        command = [home / "bin" / "tritonserver", f"--model-repository={models}"]
        command += [f"--backend-directory={backends}", "--allow-http=false", "--allow-metrics=false"]
        command += ["--grpc-address=127.0.0.1", f"--grpc-port={port}"]
        # The backend takes its packages from the first Python on the path.
        path = f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR")}
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr is not None
                log = ""
                while "Started GRPCInferenceService" not in log:
                    line = server.stderr.readline()
                    assert line, f"Triton did not start:\n{log}"
                    log += line
                yield Served(f"127.0.0.1:{port}", server.pid)
            finally:
                server.terminate()
                server.communicate()
