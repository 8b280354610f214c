"""`examples/sweep.sbatch` under a real Slurm: two users' jobs on the same two nodes, one of them requeued.

It needs root, and Debian's slurm-wlm, munge and iproute2. The other user must be able to run this Python.
The GPUs are declared, and vLLM is a stand-in. It exits with 1 if any check fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from agentweb.storage.journal import read_episodes
from benchmarks import small_slurm
from benchmarks.small_slurm import Job, wait_until

ROOT = Path(__file__).parent.parent
MODELS, IN_FLIGHT, REQUEUES = ("qwen", "mistral_7b_v01"), 8, 2
TOOL = '''\
import os

def note(text: str) -> str:
    """Take a note."""
    with open("notes.txt", "a") as notes:
        print(os.environ["SLURMD_NODENAME"], file=notes)
    return "Noted."
'''


def submit(user: str, folder: Path, samples: int, *options: str) -> Job:
    """Each model takes a whole GPU. Each episode calls the tool once."""
    folder.mkdir()
    (folder / "questions.csv").write_text("question,answer\n" + "".join(f"Question {n}?,42\n" for n in range(samples)))
    (folder / "tools.py").write_text(TOOL)
    task = ["task=custom", "task.path=questions.csv", "task.tools=tools.py:note"]
    stand_in = f"[{sys.executable},{ROOT / 'tests/stand_in_vllm.py'}]"
    models = [f"model={','.join(MODELS)}", "serve=vllm", f"model.vllm.command={stand_in}", "model.vllm.gpus=1"]
    sweep = ["-m", *task, *models, "model.vllm.args='--latency-ms 1000'", f"executor.concurrency={IN_FLIGHT}"]
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(folder),
        "SLURM_CONF": os.environ["SLURM_CONF"],
        "STAND_IN_LOG": str(folder / "servers.jsonl"),
    }
    return Job([*options, str(ROOT / "examples/sweep.sbatch"), *sweep, "executor.workers=1"], user, folder, env)


def answered(job: Job) -> Counter[tuple[Path, str]]:
    journals = job.folder.glob("outputs/cells/*/episodes.jsonl")
    return Counter((path, one.key) for path in journals for one in read_episodes(path) if one.outcome == "answered")


def checks(job: Job, samples: int, gpu: str, requeues: int) -> dict[str, bool]:
    """`gpu` is the one that the job has at first."""
    episodes, wanted = answered(job), samples * len(MODELS)
    servers = [json.loads(line) for line in (job.folder / "servers.jsonl").read_text().splitlines()]
    seen = [server["gpus"] for server in servers]
    given = [server["given_by_slurm"] for server in servers]  # a requeued job may get another
    notes = (job.folder / "notes.txt").read_text().split()
    state, restarts, begun_again = job.field("JobState"), int(job.field("Restarts")), len(notes) - wanted
    return {
        f"{state} after {restarts} requeues": state == "COMPLETED" and restarts >= requeues,
        f"{len(episodes)} of {wanted} episodes, answered {episodes.total()} times": (
            len(episodes) == episodes.total() == wanted
        ),
        f"{begun_again} begun again, with {IN_FLIGHT} in flight at each stop": begun_again <= IN_FLIGHT * restarts,
        f"episodes ran on nodes {', '.join(sorted(set(notes)))}": len(set(notes)) == 2,
        f"its servers saw GPU {' '.join(seen)}, and were given {' '.join(given)}": seen == given and seen[0] == gpu,
    }


def try_out(folder: Path, other_user: str) -> bool:
    small_slurm.start(folder)
    theirs = submit(other_user, folder / "theirs", 700)
    wait_until(lambda: theirs.field("JobState") != "PENDING", "the other user's job to start")
    ours = submit("root", folder / "ours", 300, "--time=4")  # the script stops two minutes before the limit

    wait_until(lambda: ours.ended or ours.field("Restarts") != "0", "the time limit")
    side_by_side = bool(answered(ours)) and bool(answered(theirs)) and not theirs.ended
    before = len(answered(ours))
    wait_until(lambda: ours.ended or len(answered(ours)) > before + 2 * IN_FLIGHT, "the job to go on")
    subprocess.run(["scontrol", "requeue", ours.id])  # with no warning, as when a job is preempted
    wait_until(lambda: ours.ended and theirs.ended, "both jobs to end")

    passed = True
    for name, job, found in (
        ("The other user's job", theirs, checks(theirs, 700, "0", 0)),
        ("Ours", ours, checks(ours, 300, "1", REQUEUES) | {"it ran while theirs did": side_by_side}),
    ):
        print(name, *(f"  {'ok    ' if ok else 'FAILED'} {line}" for line, ok in found.items()), sep="\n")
        if not all(found.values()):
            print(job.output)
            passed = False
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--other-user", default="nobody")
    arguments = parser.parse_args()
    if os.getpid() != 1:  # go where there is no network but loopback, and where all that is started ends with this
        apart = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        os.execvp("unshare", [*apart, sys.executable, "-m", "benchmarks.slurm", *sys.argv[1:]])
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        os.chmod(scratch, 0o755)
        sys.exit(not try_out(Path(scratch), arguments.other_user))
