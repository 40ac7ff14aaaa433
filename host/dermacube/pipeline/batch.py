"""Many files at once, on every core, in their order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from dermacube.core.assessment import Assessment
from dermacube.inference.models import Models
from dermacube.pipeline.assessment import assess_file

_MOST_THREADS = 8  # each may hold a capture's cube, of some 200 MB

T = TypeVar("T")


def assess_files(
    paths: Sequence[Path],
    finish: Callable[[int, Assessment], T],
    models: Path | None = None,
    mm_per_px: float | None = None,
) -> Iterator[T]:
    """Yield what `finish` makes of each file's number and assessment, on the worker's thread."""
    threads, own = min(os.cpu_count() or 1, _MOST_THREADS), threading.local()

    def work(index: int) -> T:
        if not hasattr(own, "models"):
            own.models = Models.load(models)
        return finish(index, assess_file(paths[index], own.models, mm_per_px))

    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for index in range(len(paths)):
            pending.append(pool.submit(work, index))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
