from tests.cloud.emulators import cloud

__all__ = ["cloud"]
