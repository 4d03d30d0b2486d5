"""Remembering slow results among threads."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from threading import Lock
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Memo(Generic[Key, Value]):
    """Like `lru_cache`, but threads that ask for one key at once share one computation."""

    def __init__(self, make: Callable[[Key], Value], size: int) -> None:
        self._make, self._lock = make, Lock()
        self._slot: Callable[[Key], tuple[Lock, list[Value]]] = lru_cache(size)(
            lambda key: (Lock(), [])
        )

    def __call__(self, key: Key) -> Value:
        with self._lock:
            lock, made = self._slot(key)
        with lock:
            if not made:
                made.append(self._make(key))
            return made[0]
