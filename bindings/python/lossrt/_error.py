"""The exception for a call that the library refused."""


class Error(RuntimeError):
    """The message names the field, its value and what is allowed."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        #: The name of the status in lossrt.h, such as "LOSSRT_STATUS_OUT_OF_RANGE".
        self.status = status
