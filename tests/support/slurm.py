"""A real Slurm cluster on loopback. It starts only in a network namespace of its own."""

import os
import socket
import subprocess
import time

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmdSpoolDir={home}/spool-%n
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/%n.log
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=1
PartitionName=gpu Nodes=ALL Default=YES State=UP
PartitionName=also Nodes=ALL State=UP
"""


def wait_until(condition, seconds=40):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.2)


class Cluster:
    def __init__(self, home, features, extra=""):
        # Slurm's daemons listen on every address that they can see.
        links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
        assert [line.split()[0] for line in links.splitlines()] == ["lo"], "use `make test-cluster`"
        self.home, self.nodes, self.daemons = home, list(features), {}
        host = socket.gethostname().partition(".")[0]
        nodes = "".join(
            f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={7001 + n} "
            f"CPUs=2 RealMemory=1000 Features={each}\n"
            for n, (name, each) in enumerate(features.items())
        )
        (home / "slurm.conf").write_text(nodes + extra + CONFIG.format(host=host, home=home))
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        self.env = {**os.environ, "SLURM_CONF": str(home / "slurm.conf")}

    def __enter__(self):
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={self.home}/munge.{end}" for option, end in files.items()]
        self._start("munged", "munged", "--foreground", "--force", *options)
        wait_until((self.home / "munge.socket").exists)
        self._start("slurmctld", "slurmctld", "-D", "-c")
        for node in self.nodes:
            self.start_node(node)
        wait_until(lambda: self.states() == dict.fromkeys(self.nodes, "idle"))
        return self

    def __exit__(self, *error):
        for name in reversed(list(self.daemons)):
            self.stop(name)

    def _start(self, name, *command):
        with open(self.home / f"{name}.out", "a") as log:
            self.daemons[name] = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)

    def start_node(self, node):
        self._start(node, "slurmd", "-D", "-N", node)

    def stop(self, name):
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def run(self, *command, **options):
        options = {"env": self.env, "stdin": subprocess.DEVNULL, "timeout": 120, **options}
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)

    def states(self):
        lines = self.run("sinfo", "-Nh", "-o", "%N %T").stdout.splitlines()
        return dict(line.split() for line in lines)

    def jobs(self, states="pending,running"):
        return self.run("squeue", "-h", "-t", states, "-o", "%j").stdout.split()
