"""An event loop that asks another process a thousand times in one callback, and once in others.

It asks without end until a line comes in. Prints the seconds for which that callback was blocked.
"""

import asyncio
import os
import select
import sys
import time

questions, answers = os.pipe(), os.pipe()


def ask(question):
    os.write(questions[1], question)
    os.read(answers[0], 1)


async def ask_once():
    ask(b"n")


async def ask_often():
    began = time.monotonic() - time.thread_time()
    for _ in range(1000):
        ask(b"w")
    return time.monotonic() - time.thread_time() - began


async def main():
    while not select.select([sys.stdin], [], [], 0)[0]:
        await asyncio.create_task(ask_once())
    print(await asyncio.create_task(ask_often()), flush=True)


if os.fork():
    asyncio.run(main())
    sys.stdin.read()
else:
    os.close(questions[1])
    while question := os.read(questions[0], 1):
        if question == b"w":
            time.sleep(0.0001)
        os.write(answers[1], b"a")
