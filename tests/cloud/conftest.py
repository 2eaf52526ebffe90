from tests.support.emulators import cloud

__all__ = ["cloud"]
