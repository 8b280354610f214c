"""An ordinary browser-use agent. It reads its task on standard input, and writes its answer to standard output."""

import asyncio
import contextlib
import os
import shutil
import sys

os.environ.setdefault("ANONYMIZED_TELEMETRY", "false")
os.environ.setdefault("BROWSER_USE_VERSION_CHECK", "false")


async def answer(task: str) -> str:
    from browser_use import Agent, Browser, ChatOpenAI

    browser = Browser(
        executable_path=shutil.which("chromium"),
        headless=True,
        chromium_sandbox=os.geteuid() != 0,
        enable_default_extensions=False,  # it would download them
    )
    await browser.start()  # the agent would swallow a failure to start, and end with no answer
    agent = Agent(task, ChatOpenAI("gpt-6-luna"), browser=browser, use_vision=False, use_judge=False)
    return (await agent.run()).final_result() or ""


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):  # its log is no part of the answer
        text = asyncio.run(answer(sys.stdin.read()))
    print(text)
