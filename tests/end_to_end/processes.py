"""Runs a program to its end, and captures its output unless told where that goes."""

import subprocess


def start(*command, **options):
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": b""}
    return subprocess.run(list(map(str, command)), timeout=600, check=False, **defaults | options)


def run(*command, **options):
    done = start(*command, **options)
    assert done.returncode == 0, f"{command}: status {done.returncode}: {done.stderr}"
    return done.stdout
