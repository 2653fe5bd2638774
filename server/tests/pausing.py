"""`python pausing.py STEP MODULE ARGUMENT...` runs a module, and stops it as Ctrl-Z would before that step.

A step is an exchange with the database, or a change to a file.
"""

import atexit
import itertools
import os
import runpy
import signal
import sys

import psycopg

_CHANGES = {"os.link", "os.rename", "os.remove", "os.mkdir", "os.truncate", "shutil.rmtree"}
_, wanted, module, *arguments = sys.argv
numbers = itertools.count(1)


def step():
    if next(numbers) == int(wanted):
        os.kill(os.getpid(), signal.SIGSTOP)


def stepping(function):
    def stepped(*arguments, **options):
        step()
        return function(*arguments, **options)

    return stepped


for kind in (psycopg.Cursor, psycopg.AsyncCursor):
    kind.execute, kind.copy = stepping(kind.execute), stepping(kind.copy)
os.fsync = stepping(os.fsync)
sys.addaudithook(lambda event, _: event in _CHANGES and step())
atexit.register(lambda: print("steps", next(numbers) - 1, file=sys.stderr))
sys.argv = [module, *arguments]
runpy.run_module(module, run_name="__main__")
