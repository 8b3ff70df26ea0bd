"""The worker process: it runs the functions that `client` names, one at a time."""

import contextlib
import importlib
import pickle
import resource
import sys
import traceback
from multiprocessing.connection import Connection

from ..errors import CompileError, Error
from ..lifeline import exit_with_parent


def main(socket: int, lifeline: int, memory: int) -> None:
    exit_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # A lower limit is already in force.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    sys.setrecursionlimit(10_000)

    from .ir import session

    connection = Connection(socket)
    session.warm_up(until=connection.poll)
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = pickle.loads(connection.recv_bytes())
            with session.request():
                connection.send_bytes(_answer(function, arguments))


def _answer(function: str, arguments: tuple[object, ...]) -> bytes:
    module, name = function.split(":")
    try:
        result = getattr(importlib.import_module(f"mlirlab.{module}"), name)(*arguments)
        return pickle.dumps((result, None), pickle.HIGHEST_PROTOCOL)
    except Error as error:
        return pickle.dumps((None, error))
    except MemoryError:
        return pickle.dumps((None, CompileError("The compiler passed its compile memory limit.")))
    except Exception:
        return pickle.dumps((None, CompileError(f"This is a bug in mlirlab:\n{traceback.format_exc()}")))
