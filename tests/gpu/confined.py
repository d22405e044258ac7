#!/usr/bin/env python3
"""Runs an installed tree on this machine's GPUs as `nobody`, confined as its systemd unit confines it.

Needs root and libseccomp, but no running systemd. It applies the unit's system-call and address-family filters,
drops every privilege, makes the system read-only and gives a private /dev/shm.
"""

import argparse
import ctypes
import errno
import grp
import json
import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "integration"))
from harness import BUILD, ROOT, Daemon, run, wait_for, write  # noqa: E402

ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
# ROCm under /opt is often not on the loader's path.
ROCM_HIP = Path(os.environ.get("ROCM_PATH", "/opt/rocm")) / "lib/libamdhip64.so"
JOBS = {"nvidia": "c = CDLL('libcuda.so.1'); c.cuInit(0); c.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)",
        "amd": f"c = CDLL('{ROCM_HIP if ROCM_HIP.exists() else ROCM_HIP.name}'); c.hipStreamCreate(byref(c_void_p()))"}


class Equals(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64)]


def expand(word):
    if not word.startswith("@"):
        return {word}
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", word], text=True)
    return set().union(*map(expand, re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE)))


def read_filter(unit):
    calls = expand("@default")
    for line in re.findall(r"^SystemCallFilter=(.*)", unit, re.MULTILINE):
        named = set().union(*map(expand, line.lstrip("~").split()))
        calls = calls - named if line.startswith("~") else calls | named
    # RestrictNamespaces= takes these two out of @process.
    return {"calls": sorted(calls - {"unshare", "setns"}),
            "families": re.search(r"^RestrictAddressFamilies=(.*)", unit, re.MULTILINE)[1].split()}


def enter(folder, command):
    """Becomes `command`, in the mount namespace that the caller made."""
    subprocess.run(["sh", "-ec", """mount --bind "$0" "$0"; mount -t tmpfs -o mode=1777 shm /dev/shm
                                    mount --bind /proc/sys /proc/sys
                                    for tree in / /sys /proc/sys; do mount -o remount,bind,ro $tree; done""", folder],
                   check=True)
    rules = json.loads((folder / "filter.json").read_text())
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(REFUSE))
    for call in rules["calls"]:
        conditions = [[Equals(0, 4, getattr(socket, family), 0)] for family in rules["families"]]
        for condition in conditions if call == "socket" else [[]]:
            # A call that this architecture lacks is refused here, and rightly left out.
            seccomp.seccomp_rule_add(context, ALLOW, seccomp.seccomp_syscall_resolve_name(call.encode()),
                                     len(condition), *condition)
    nobody = pwd.getpwnam("nobody")
    os.setgroups([group.gr_gid for group in grp.getgrall() if group.gr_name in ("render", "video")])
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)
    assert seccomp.seccomp_load(context) == 0
    # In place of PrivateTmp=. HIP on AMD compiles its copy kernels there at each start.
    os.environ["TMPDIR"] = str(folder)
    os.execvp(command[0], command)


def test(program, folder, simulate):
    confined = ["unshare", "--mount", "--ipc", sys.executable, __file__, "--enter", folder]
    refusal = run(*confined[1:], "renice", "1", "0", program=confined[0])
    assert "not permitted" in refusal.stderr, f"the filter is not in force: {refusal}"

    done = run(*confined[1:], program, "check", "--config", write(folder / "alone.yaml", {}), "--socket", folder / "none",
               *["--simulate"] * simulate, program=confined[0])
    print(done.stdout + done.stderr)
    assert done.returncode == 0, "a standalone check did not find every GPU healthy"

    with Daemon(folder, gpus=[{}] if simulate else None, wrapper=confined, program=program) as daemon:
        wait_for(lambda: set(daemon.health()) == {"healthy"}, timeout=30)
        status = daemon.status()
        assert not status["problems"] and daemon.total("probe_errors_total") == 0, status["problems"]
        gpu = status["gpus"][0]
        print(f"serve: {gpu['model']} is healthy, with {len(gpu['telemetry'])} telemetry readings; passed:",
              *(probe["probe"] for probe in gpu["probes"] if probe["outcome"] == "passed"))
        if simulate:
            return
        script = f"from ctypes import *; {JOBS[gpu['vendor']]}; import sys; sys.stdin.read()"
        with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE):
            wait_for(lambda: daemon.total("gpu_busy") > 0, timeout=30)
        print("serve: saw another user's process on the GPU")


def main():
    if sys.argv[1:2] == ["--enter"]:
        enter(Path(sys.argv[2]), sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, nargs="?", default=BUILD, help="the installed tree; by default the build")
    parser.add_argument("--print-filter", action="store_true", help="print the filter, for a machine with no systemd "
                        "to read from the file that GPUCANARY_FILTER names")
    parser.add_argument("--simulate", action="store_true")
    arguments = parser.parse_args()

    printed = os.environ.get("GPUCANARY_FILTER")
    if os.geteuid() != 0 or not (printed or shutil.which("systemd-analyze")):
        print("This test does not apply: it needs root and systemd-analyze.")
        return
    unit = (ROOT / "systemd/gpucanary.service").read_text()
    rules = Path(printed).read_text() if printed else json.dumps(read_filter(unit))
    if arguments.print_filter:
        print(rules)
        return
    # As the package's tmpfiles entry does.
    Path("/run/lock/gpucanary.lock").touch()
    # A checkout is seldom where `nobody` can read it.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as tree, tempfile.TemporaryDirectory() as folder:
        os.chmod(tree, 0o755)
        for part in ("bin", "lib", "share"):
            shutil.copytree(arguments.prefix / part, Path(tree) / part)
        os.chown(folder, pwd.getpwnam("nobody").pw_uid, -1)
        (Path(folder) / "filter.json").write_text(rules)
        test(Path(tree) / "bin/gpucanary", Path(folder), arguments.simulate)
    print("PASS")


if __name__ == "__main__":
    main()
