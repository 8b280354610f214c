"""Real local servers, with SmolLM2 for their weights. `ollama` and `llama-server` must be on PATH.

`tools` has five frameworks answer with a tool through each. `defining` runs the README's first comparison through
Ollama, with SmolLM2 360M and 135M under the names of Qwen and Mistral. They check the plumbing, not quality.
"""

import argparse
import os
import re
import socket
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import agentweb
from benchmarks.gguf_file import gguf_of
from tests.support import ROOT, wait_for, write_jsonl

LARGER, SMALLER = "HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
FRAMEWORKS = "plain,langchain,langgraph,crewai,semantic_kernel"
# A model this small calls a tool only after it has been shown how.
EXAMPLE = [
    {"role": role, "content": content}
    for product, price in (("sofa", 300), ("desk", 120), ("mug", 7))
    for role, content in (
        ("user", f"What is the price of the {product}?"),
        ("assistant", f'{{"tool": "price_of", "arguments": {{"product": "{product}"}}}}'),
        ("user", f"Result of price_of:\n{price} euros"),
        ("assistant", f"{price} euros"),
    )
]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def read(url: str) -> str:
    with suppress(OSError), urllib.request.urlopen(url) as reply:
        return str(reply.read().decode())
    return ""


@contextmanager
def running(words: Sequence[str], ready_url: str) -> Iterator[None]:
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: read(ready_url))
            yield
        finally:
            server.terminate()


@contextmanager
def ollama(weights: Mapping[str, str]) -> Iterator[str]:
    """An Ollama of its own, which has these repositories under these names."""
    with tempfile.TemporaryDirectory() as store:
        host = f"127.0.0.1:{free_port()}"
        os.environ |= {"OLLAMA_HOST": host, "OLLAMA_MODELS": store, "OLLAMA_NO_CLOUD": "1"}
        with running(["ollama", "serve"], f"http://{host}/api/version"):
            for name, repository in weights.items():
                Path(store, "Modelfile").write_text(f"FROM {gguf_of(repository)}\n")
                subprocess.run(["ollama", "create", name, "-f", f"{store}/Modelfile"], check=True, capture_output=True)
            yield f"http://{host}"


@contextmanager
def llama_server() -> Iterator[str]:
    port = free_port()
    words = ["llama-server", "-m", str(gguf_of(LARGER)), "--jinja", "--metrics", "-np", "1", "--port", str(port)]
    with running(words, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}"


def answer_with_a_tool(label: str, origin: str) -> bool:
    """Prints a line for each framework, and returns whether each used the tool and had its tokens counted."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        asked = [*EXAMPLE, {"role": "user", "content": "What is the price of the lamp?"}]
        write_jsonl("questions.jsonl", [{"input": asked, "ideal": "40 euros"}])
        task = ["task=custom", "task.path=questions.jsonl", f"task.tools={ROOT}/examples/shop.py:price_of"]
        model = ["model=endpoint", f"model.base_url={origin}/v1", "model.name=smol", "model.max_tokens=48"]
        plumbing = ["strategy.max_turns=3", "executor=local", "tracking=none", "report=false"]
        rows = agentweb.run([*task, *model, f"framework={FRAMEWORKS}", *plumbing]).episodes
    shown = ["framework", "correct", "successful_tool_calls", "input_tokens", "output_tokens", "wait_time_s", "answer"]
    print(f"{label}\n{rows[shown].to_string(index=False)}")
    counted = re.search(r"^llamacpp:tokens_predicted_total (\d+)", read(f"{origin}/metrics"), re.M)
    if counted:
        print(f"It has written {counted[1]} tokens by its own metrics, and {rows['output_tokens'].sum():.0f} by ours.")
    is_counted = rows["input_tokens"].notna().all() and (not counted or int(counted[1]) == rows["output_tokens"].sum())
    return bool(len(rows) == 5 and rows["correct"].all() and rows["successful_tool_calls"].all() and is_counted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("tools", "defining"))
    parser.add_argument("overrides", nargs="*", help="added to the defining command")
    options = parser.parse_args()
    if options.check == "tools":
        with ollama({"smol": LARGER}) as origin:
            passed = answer_with_a_tool("Ollama", origin)
        with llama_server() as origin:
            passed &= answer_with_a_tool("llama-server", origin)
        sys.exit(0 if passed else 1)
    with ollama({"qwen2.5:7b": LARGER, "ministral-3:8b": SMALLER}):
        words = [sys.executable, str(ROOT / "run.py"), "-m", "model=qwen,mistral", "framework=glob(*)", "serve=ollama"]
        sys.exit(subprocess.run([*words, *options.overrides]).returncode)


if __name__ == "__main__":
    main()
