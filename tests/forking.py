"""Run govern's entry point in a forked process that has done its imports already.

Tests run govern thousands of times, and importing is most of each run. The fork has its own folder,
environment, standard streams and exit code, as a process of the installed command has.
"""

import importlib
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import govern

_LIBRARIES = ["deepdiff", "jsonschema", "pytest"]
_MODULES = [module.name for module in pkgutil.walk_packages(govern.__path__, "govern.")]
_MODULES.remove("govern.__main__")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, *_LIBRARIES, *_MODULES])


def run(arguments, directory, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = Path(folder, "stdout"), Path(folder, "stderr")
        process = _CONTEXT.Process(target=_main, args=(arguments, directory, dict(os.environ), streams))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        stdout, stderr = (stream.read_text() for stream in streams)
    return subprocess.CompletedProcess(arguments, process.exitcode, stdout, stderr)


def _main(arguments, directory, environment, streams):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["govern", *arguments]
    importlib.import_module("govern.cli").main()
