"""A GPU's errors."""


class DeviceError(RuntimeError):
    """A GPU is missing, or has failed."""


class DeviceMemoryError(MemoryError):
    """A GPU's memory has run out."""


# Neither is the fault of the candidate that a search was trying.
DEVICE_ERRORS = DeviceError, DeviceMemoryError
