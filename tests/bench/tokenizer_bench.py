"""Compare a compiled program's `tokenize` with the tokenizers library: the same ids, and the time of each.

The program's time is the whole command: starting, reading, encoding, decoding and printing.
The library's is only its fastest way to encode, on one thread.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tokenizers import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("tokenizer", type=Path, help="the tokenizer.json that it was compiled with")
    parser.add_argument("text", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    library = Tokenizer.from_file(str(arguments.tokenizer))
    library.no_truncation()
    library.no_padding()
    data = arguments.text.read_bytes()
    text = data.decode()
    command = [arguments.program.resolve(), "tokenize", "--file", arguments.text, "--json"]

    program_seconds, library_seconds = [], []
    for _ in range(arguments.rounds):
        start = time.perf_counter()
        output = subprocess.check_output(command)
        middle = time.perf_counter()
        [encoding] = library.encode_batch_fast([text])
        library_seconds.append(time.perf_counter() - middle)
        program_seconds.append(middle - start)
        if json.loads(output)["tokens"] != encoding.ids:
            sys.exit("the ids differ")
    ours, theirs = (len(data) / 1e6 / statistics.median(s) for s in (program_seconds, library_seconds))
    print(f"same ids; moecc {ours:.1f} MB/s, tokenizers {theirs:.1f} MB/s: {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
