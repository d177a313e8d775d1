def install(fd: int, request_signal: int) -> None:
    """Reports the native stack to `fd` on a fatal or requested signal; see csrc/worker/crash.h."""

def demangle(symbol: str) -> str: ...
