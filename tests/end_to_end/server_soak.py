"""Mixed requests from many clients, some of which leave: server_soak.py PROGRAM COUNT [SERVER FLAGS].

Every answer must equal the one that its request got alone. Prints the server's memory along the way.
"""

import json
import random
import re
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import Server, wait_until

WORDS = ["And", "the", "king", "said", "unto", "David", "é", "歪", "light", "\n"]
SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "maxLength": 9}}, "required": ["a"]}
TOOL = {"type": "function", "function": {"name": "note", "parameters": SCHEMA}}
CHAT_EXTRAS = [
    {},
    {"n": 3},
    {"stop": [" the", "."]},
    {"logprobs": True, "top_logprobs": 2},
    {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
    {"tools": [TOOL], "tool_choice": "required"},
    {"chat_template_kwargs": {"enable_thinking": True}},
    {"top_p": "wrong"},
    {"logit_bias": {"99999": 1}},
]


def request_make(seed):
    chance = random.Random(seed)
    text = "In the beginning " * chance.choice([0, 20]) + " ".join(
        chance.choices(WORDS, k=chance.randint(1, 150))
    )
    body = {
        "seed": seed,
        "temperature": seed % 2,
        "max_tokens": chance.randint(1, 60),
        "stream": seed % 3 == 0,
    }
    if seed % 5 == 0:
        return "/v1/completions", {**body, "prompt": text}
    messages = [{"role": "user", "content": text}]
    return "/v1/chat/completions", {**body, "messages": messages, **chance.choice(CHAT_EXTRAS)}


def answer_of(server, request):
    """The status and each choice's parts, less what differs from one run to the next."""
    response = server.ask(*request)
    text = re.sub(r'"id":"[^"]*",', "", response.data.decode())
    objects = [json.loads(line.removeprefix("data: ")) for line in text.split("\n") if line.endswith("}")]
    choices = [choice for one in objects for choice in one.get("choices", [])]
    return response.status, sorted(choices, key=lambda choice: choice["index"])


def client_run(server, expected, number):
    chance = random.Random(number)
    seed = chance.randrange(len(expected))
    if chance.random() < 0.75:
        assert answer_of(server, request_make(seed)) == expected[seed], f"request {seed} got another answer"
        return
    connection = server.begin(*request_make(seed))
    if chance.random() < 0.5:  # Leave with a reset.
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    time.sleep(chance.choice([0, 0.001, 0.01]))
    connection.close()


def main(program, count, *flags):
    with Server(program, "--queue", "1000", *flags) as server, ThreadPoolExecutor(24) as pool:
        expected = [answer_of(server, request_make(seed)) for seed in range(min(300, int(count) // 4))]
        assert {status for status, _ in expected} == {200, 400}
        process = Path(f"/proc/{server.process.pid}")
        step = int(count) // 10
        for start in range(0, int(count), step):
            list(pool.map(lambda number: client_run(server, expected, number), range(start, start + step)))
            wait_until(lambda: server.requests() == 0)
            resident = re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text()).group(1)
            print(f"{start + step} requests: {resident} KiB, {len(list((process / 'fd').iterdir()))} files")


if __name__ == "__main__":
    main(*sys.argv[1:])
