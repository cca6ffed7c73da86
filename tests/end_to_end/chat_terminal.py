"""`chat` on a terminal: chat_terminal.py PROGRAM, for chat_model.py's model."""

import os
import pty
import re
import select
import sys
from pathlib import Path

from serving import wait_until


def read_until(pattern):
    text = ""
    while not re.search(pattern, text):
        assert select.select([terminal], [], [], 60)[0], f"no {pattern!r} in {text!r}"
        text += os.read(terminal, 4096).decode(errors="replace")
    return text


def say(message):
    """The counts of prompt, cached and generated tokens."""
    os.write(terminal, message)
    counts = re.search(r"(\d+) prompt tokens, (\d+) of them cached; (\d+) generated", read_until(r"\n> $"))
    return counts and [int(count) for count in counts.groups()]


def child_start(*flags):
    child, terminal = pty.fork()
    if child == 0:
        os.execv(
            sys.argv[1], [sys.argv[1], "chat", "--verbose", "--threads", "1", "--temperature", "0", *flags]
        )
    return child, terminal


child, terminal = child_start("--context", "512", "--max-tokens", "8", "--system", "Be kind.")
read_until(r"\n> $")
prompt, cached, generated = say(b"And the king said\n")
assert (cached, generated) == (0, 8)
assert say(b"And the queen\n")[1] >= prompt + generated - 1, "the cache was not kept"
assert say(b"\xff\n") is None
assert say(b"and " * 600 + b"\n") is None, "a message that is too long was answered"
assert say(b"/clear\n") is None
assert say(b"And the king said\n")[0] == prompt
assert say(b"/clear\n") is None
assert say(b"And the king\nsaid\n")[0] > prompt, "a paste was cut into messages"
os.write(terminal, b"\x04")
assert os.waitpid(child, 0)[1] == 0

# Ctrl-S holds the answer at its first word, until Ctrl-C comes.
child, terminal = child_start()
read_until(r"\n> $")
os.write(terminal, b"\x13And the king said\n")
wait_until(lambda: "SigBlk:\t0000000000000002" in Path(f"/proc/{child}/status").read_text())
assert say(b"\x03")[2] < 3, "Ctrl-C did not stop the answer"
wait_until(lambda: "State:\tS" in Path(f"/proc/{child}/status").read_text())
assert say(b"\x03") is None
os.write(terminal, b"/exit\n")
assert os.waitpid(child, 0)[1] == 0
