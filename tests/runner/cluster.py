"""A real Slurm of one node, on loopback, with its own munge key and state."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.runner.bench import wait_for
from tests.support import free_port, needs

_CONFIGURATION = """\
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""


class Cluster:
    def __init__(self, configuration):
        self.env = {"SLURM_CONF": str(configuration)}

    def ask(self, program, *args):
        command = [needs(program), *args]
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True).stdout

    def jobs(self, *states):
        """Each job's state, by its id."""
        listed = self.ask("squeue", "--noheader", f"--states={','.join(states) or 'all'}", "--format=%i %T")
        return dict(line.split() for line in listed.splitlines())

    def drain(self):
        self.ask("scancel", f"--user={getpass.getuser()}")
        wait_for(lambda: not self.jobs("pending", "running", "completing"))


@contextlib.contextmanager
def one_node():
    programs = {name: needs(name) for name in ("mungekey", "munged", "slurmctld", "slurmd")}
    host = socket.gethostname().partition(".")[0]
    # The daemons listen on the address of the host's name.
    assert socket.gethostbyname(host).startswith("127."), f"{host} must resolve to a loopback address"
    with contextlib.ExitStack() as stack:
        # pytest's own folders are private, and munged insists that everyone can reach its socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        facts = {"host": host, "user": getpass.getuser(), "ports": (free_port(), free_port())}
        (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder, **facts))
        cluster = Cluster(folder / "slurm.conf")

        def start(name, *args):
            log = stack.enter_context((folder / f"{name}.out").open("w"))
            daemon = subprocess.Popen(
                [programs[name], *args], env=os.environ | cluster.env, stdout=log, stderr=log
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        subprocess.run([programs["mungekey"], "--create", "--keyfile", folder / "munge.key"], check=True)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.sock", *files)
        wait_for((folder / "munge.sock").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: cluster.ask("sinfo", "--noheader", "--partition=main", "--format=%T") == "idle\n")
        yield cluster
