"""Runs statements side by side, each after those that it needs.

DuckDB plans a statement on one thread, and on a small table also runs it on one. That is most of a report's time.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

from stepclock.store.engine import Connection, cursor_of

_MOST_AT_ONCE = 4  # few more are ever ready, and each takes memory
_INTERRUPT_AGAIN_S = 0.05  # an interrupt that comes between two statements is lost

# Gets a cursor, which sees no temporary table, and a name. Where it finds that it needs more, it returns their plan,
# which ends with its own name again.
Run = Callable[[Connection, str], "Plan | None"]


class Plan(NamedTuple):
    needs: Mapping[str, Iterable[str]]  # each name after its own needs
    run: Run


@dataclass
class _Statement:
    run: Run
    needs: set[str]  # those that have not ended yet
    chain: int  # the longest chain of statements that waits for it
    cursor: Connection | None = None  # once it is under way
    error: BaseException | None = None  # its own, or that of one that it needs


class SideBySide:
    """What is started goes on in the background, but nothing begins after the `with` block. An error interrupts all."""

    def __init__(self, connection: Connection, threads: int) -> None:
        self._idle = [cursor_of(connection) for _ in range(min(threads, _MOST_AT_ONCE))]
        self._pool = ThreadPoolExecutor(len(self._idle))
        self._changed = threading.Condition()
        self._unfinished: dict[str, _Statement] = {}
        self._errors: dict[str, BaseException] = {}
        self._awaited: set[str] = set()
        self._is_ending = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._changed:
            self._is_ending = True
            self._unfinished = {name: own for name, own in self._unfinished.items() if own.cursor}
            while cursors := [own.cursor for own in self._unfinished.values() if own.cursor]:
                for cursor in cursors if error_type else ():
                    cursor.interrupt()
                self._changed.wait(_INTERRUPT_AGAIN_S)
        self._pool.shutdown()
        for cursor in self._idle:
            cursor.close()

    def unfinished(self) -> set[str]:
        with self._changed:
            return set(self._unfinished)

    def start(self, needs: Mapping[str, Iterable[str]], run: Run) -> None:
        """`needs` lists each name after its own needs. One that is still unfinished is not started again."""
        with self._changed:
            self._add(Plan(needs, run), 0)
            self._dispatch()

    def wait_for(self, names: Collection[str]) -> None:
        """These go before all others. Raises as soon as one of them fails."""
        with self._changed:
            self._awaited = set(names)
            self._changed.wait_for(
                lambda: self._unfinished.keys().isdisjoint(names) or not self._errors.keys().isdisjoint(names)
            )
            for name in names:
                if name in self._errors:
                    raise self._errors[name]

    def _add(self, plan: Plan, chain: int) -> None:
        chains = _chain_lengths(plan.needs)
        for name, own in plan.needs.items():
            self._errors.pop(name, None)
            statement = _Statement(plan.run, set(own) & self._unfinished.keys(), chain + chains[name])
            self._unfinished.setdefault(name, statement)

    def _dispatch(self) -> None:
        ready = {name: own for name, own in self._unfinished.items() if not own.needs and not own.cursor}
        in_order = sorted(ready, key=lambda name: (name not in self._awaited, -ready[name].chain))
        for name in in_order[: len(self._idle)]:
            ready[name].cursor = cursor = self._idle.pop()
            self._pool.submit(self._work, name, ready[name], cursor)

    def _work(self, name: str, statement: _Statement, cursor: Connection) -> None:
        further = None
        try:
            if not statement.error:
                further = statement.run(cursor, name)
        except BaseException as error:  # for whoever waits for it
            statement.error = error
        with self._changed:
            del self._unfinished[name]
            if not further:
                self._release(name, statement.error)
            elif not self._is_ending:
                self._add(further, statement.chain)
                self._awaited.update(further.needs if name in self._awaited else ())
            self._idle.append(cursor)
            self._dispatch()
            self._changed.notify_all()

    def _release(self, name: str, error: BaseException | None) -> None:
        if error:
            self._errors[name] = error
        for later in self._unfinished.values():
            if name in later.needs:
                later.needs.remove(name)
                later.error = later.error or error


def _chain_lengths(needs: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """The longest chain of names that waits for each. The one with the longest goes first."""
    chains = dict.fromkeys(needs, 0)
    for name in reversed(list(needs)):
        for need in chains.keys() & needs[name]:
            chains[need] = max(chains[need], chains[name] + 1)
    return chains
