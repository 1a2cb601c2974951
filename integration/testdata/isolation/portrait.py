"""Prints what confines this process, as a JSON object of strings."""

import ctypes
import fcntl
import json
import os
import stat
import sys

PR_GET_DUMPABLE, PR_GET_SECUREBITS = 3, 27


def lines(path):
    with open(path) as file:
        return file.read().splitlines()


status = dict(line.split(":\t", 1) for line in lines("/proc/self/status"))
names = "Uid Gid Groups CapInh CapPrm CapEff CapBnd CapAmb NoNewPrivs Seccomp Seccomp_filters SigBlk SigIgn Umask Threads"
portrait = {name: status[name] for name in names.split()}
for name in ("limits", "uid_map", "gid_map", "cgroup", "oom_score_adj", "personality"):
    portrait[name] = lines(f"/proc/self/{name}")
for name in ("user/max_inotify_instances", "net/ipv4/ip_unprivileged_port_start", "kernel/hostname"):
    portrait[name] = lines(f"/proc/sys/{name}")
for fields in map(str.split, lines("/proc/self/mountinfo")):
    options = [option for option in fields[5].split(",") if "atime" not in option]
    portrait[f"mount {fields[4]}"] = [fields[fields.index("-") + 1], *options]
for fd in map(int, os.listdir("/proc/self/fd")):
    if os.path.lexists(f"/proc/self/fd/{fd}"):
        flags = fcntl.fcntl(fd, fcntl.F_GETFL), fcntl.fcntl(fd, fcntl.F_GETFD)
        portrait[f"descriptor {fd}"] = [stat.filemode(os.fstat(fd).st_mode), *flags]
for folder in ("/", "/dev", "/dev/pts", "/dev/shm", "/tmp"):
    portrait[f"folder {folder}"] = [stat.filemode(os.stat(folder).st_mode), *sorted(os.listdir(folder))]
portrait["dumpable"] = ctypes.CDLL(None).prctl(PR_GET_DUMPABLE, 0, 0, 0, 0)
portrait["securebits"] = ctypes.CDLL(None).prctl(PR_GET_SECUREBITS, 0, 0, 0, 0)
portrait["environment"] = sorted(os.environ.items())
json.dump({name: str(value) for name, value in portrait.items()}, sys.stdout)
