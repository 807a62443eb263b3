"""Turn noisy crowd answers into labels. __init__.pyi lists the public names; every other submodule is private."""

import lazy_loader

__version__ = "0.1.0"
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("maps", "neural")]  # these two need extras


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
