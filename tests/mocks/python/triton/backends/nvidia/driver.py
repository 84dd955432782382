"""The shape of Triton's launcher. Its one kernel is store_words."""

from typing import Any

import driver


class CudaLauncher:
    def __call__(self, x: int, y: int, z: int, stream: int, function: int, *arguments: Any) -> None:
        driver.store_word(arguments[0].data_ptr(), arguments[1])
