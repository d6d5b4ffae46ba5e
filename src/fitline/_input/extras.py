"""The error for an optional dependency that is not installed."""

from importlib import import_module


def require_extra(extra: str, package: str) -> None:
    """Import `package`, or raise an ImportError that names the `extra` that installs it.

    Call this before the first use of a `lazy import` of the package. An import statement cannot do
    the check, since `-X lazy_imports=all` defers its error to wherever the name is first read.
    """
    try:
        import_module(package)
    except ImportError as error:
        raise ImportError(
            f"This needs {package}, which is fitline's extra [{extra}]: pip install {package}",
            name=package,
        ) from error
