"""`json_parser`. A short query can ask for a result of any size, so it runs as a script in a process of its own."""

import asyncio
import json
import resource
import subprocess
import sys
from contextlib import suppress

_MEMORY, _SECONDS, _MOST_CHARS = 1 << 30, 10, 10_000_000


async def json_parser(text: str, query: str = "@") -> str:
    """Pick values out of JSON text with a JMESPath query, such as items[0].name. Do not use it on other text."""
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-P", __file__, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        result, complaint = await process.communicate(json.dumps([text, query]).encode())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise ValueError(complaint.decode(errors="replace").strip() or f"the query did not end in {_SECONDS} s")
    return str(json.loads(result))


def _result(text: str, query: str) -> str:
    import jmespath

    pieces, size = [], 0
    for piece in json.JSONEncoder(ensure_ascii=False).iterencode(jmespath.search(query, json.loads(text))):
        pieces.append(piece)
        size += len(piece)
        if size > _MOST_CHARS:
            raise MemoryError
    return "".join(pieces)


if __name__ == "__main__":
    for limit, most in ((resource.RLIMIT_AS, _MEMORY), (resource.RLIMIT_CPU, _SECONDS)):
        with suppress(ValueError, OSError):  # macOS has no limit on memory
            resource.setrlimit(limit, (most, most))
    try:
        print(json.dumps(_result(*json.load(sys.stdin))))
    except MemoryError:
        sys.exit("the result is too large")
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
