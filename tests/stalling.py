"""Run a command, and pause its descendants at random as a busy machine would: `stalling.py SECONDS COMMAND...`."""

import random
import subprocess
import sys
import time
from contextlib import suppress

import psutil


def pause(processes, seconds):
    try:
        for process in processes:
            with suppress(psutil.Error):
                process.suspend()
        time.sleep(seconds)
    finally:
        for process in processes:
            with suppress(psutil.Error):
                process.resume()


def main(longest, *command):
    with subprocess.Popen(command) as running:
        top = psutil.Process(running.pid)
        while running.poll() is None:
            family = top.children(recursive=True)
            pause(random.sample(family, (len(family) + 1) // 2), random.uniform(0.1, float(longest)))
            time.sleep(random.uniform(0.1, 0.4))
    return running.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
