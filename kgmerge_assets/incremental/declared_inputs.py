"""Holds a running stage to the stages and settings that it declares.

Only what a stage declares enters its fingerprint. If it could read anything else, a change there would leave a stale
result in the cache.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar, cast

T = TypeVar("T")
# A stage's name, or a setting's path such as `exports.formats`.
Read = tuple[Literal["stage", "setting"], str]
Reads = set[Read]


class UndeclaredInputError(RuntimeError):
    """A fault in a stage's code, and never a user's."""


@dataclass(frozen=True)
class _Scope:
    """`allowed` is None outside any stage."""

    stage: str = ""
    allowed: Reads | None = None
    seen: Reads = field(default_factory=set)


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)


@contextmanager
def _entered(scope: _Scope | None) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def within(stage: str, allowed: Reads, run: Callable[[], T]) -> T:
    with _entered(_Scope(stage, allowed)):
        return run()


def unchecked(run: Callable[[], T]) -> T:
    """For bookkeeping that cannot change the running stage's output."""
    with _entered(None):
        return run()


def recorded(run: Callable[[], T]) -> tuple[T, Reads]:
    """A result, with all that was read for it."""
    with _entered(scope := replace(_scope.get() or _Scope(), seen=set())):
        return run(), scope.seen


def require(reads: Reads) -> None:
    if scope := _scope.get():
        scope.seen.update(reads)
        if scope.allowed is not None and (undeclared := sorted(each for each in reads if not _is_allowed(each, scope))):
            kind, name = undeclared[0]
            raise UndeclaredInputError(f"The stage {scope.stage} reads the {kind} {name}, which it does not declare.")


def _is_allowed(read: Read, scope: _Scope) -> bool:
    kind, name = read
    return scope.allowed is None or read in scope.allowed or (kind, name.partition(".")[0]) in scope.allowed


def guarded(settings: T) -> T:
    return cast(T, _GuardedSettings(settings)) if _scope.get() else settings


class _GuardedSettings:
    def __init__(self, settings: object, path: str = "") -> None:
        self._settings, self._path = settings, path

    def __getattr__(self, name: str) -> object:
        if isinstance(derived := getattr(type(self._settings), name, None), property):
            return derived.__get__(self)
        path, value, scope = self._path + name, getattr(self._settings, name), _scope.get()
        # A stage may declare single keys of a section, such as `exports.formats`.
        if scope and any(each.startswith(f"{path}.") for _, each in scope.allowed or ()):
            return _GuardedSettings(value, f"{path}.")
        require({("setting", path)})
        return value
