"""Runs a command once for each point, with SIGKILL there: killed.py POINT,... ARGUMENT...

A point is ``write-N`` (amid the Nth file), ``wrote-N`` (just after it) or ``step-N``. It replaces
``{}`` in the arguments. Prints the points that the command never reached.
"""

import os
import signal
import sys
from itertools import count
from pathlib import Path


def arm(kind, number):
    calls, replace, step = count(1), Path.replace, NextItemModule.training_step

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def fatal_replace(draft, path):
        is_due = next(calls) == number
        if is_due and kind == "write":
            if draft.is_file():
                os.truncate(draft, draft.stat().st_size // 2)
            die()
        replace(draft, path)
        if is_due:
            die()

    def fatal_step(*arguments):
        return die() if next(calls) == number else step(*arguments)

    if kind == "step":
        NextItemModule.training_step = fatal_step
    else:
        Path.replace = fatal_replace


if __name__ == "__main__":
    from sessgnn.cli import main
    from sessgnn.training.module import NextItemModule

    for point in sys.argv[1].split(","):
        if os.fork() == 0:  # Saves importing torch for each point.
            os.dup2(2, 1)
            kind, number = point.split("-")
            arm(kind, int(number))
            main([argument.replace("{}", point) for argument in sys.argv[2:]])
            os._exit(0)
        if os.waitstatus_to_exitcode(os.wait()[1]) != -signal.SIGKILL:
            print(point, flush=True)
