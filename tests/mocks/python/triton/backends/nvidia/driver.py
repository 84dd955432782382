"""The shape of Triton's launcher. Its one kernel is store_words."""

from typing import Any

import driver


class CudaLauncher:
    def __init__(self, source: Any = None, metadata: Any = None) -> None:
        self.waits = True

    def __call__(self, x: int, y: int, z: int, stream: int, function: int, *arguments: Any) -> None:
        """The index follows the first tensor."""
        place = next(place for place, argument in enumerate(arguments) if hasattr(argument, "data_ptr"))
        driver.store_word(arguments[place].data_ptr(), arguments[place + 1], waits=self.waits)
