"""The exceptions that are not plain built-in ones."""


class CudaError(RuntimeError):
    """There is no driver or no such device, or the driver failed."""

    __module__ = "gotensor"


class ExchangeError(BufferError, ValueError):
    """Memory cannot be shared as asked. Editions of the array API standard name either base for this."""
