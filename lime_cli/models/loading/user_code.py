"""The Python file named by `model.code`, with the files beside it that it imports."""

from __future__ import annotations

import ast
import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from lime_cli.models.foreign import USER_MODULE, foreign_code

# The file's own name could hide a module that is in use: people do call it code.py or xgboost.py.
_MAIN = "lime_cli_model_code"


@dataclass(frozen=True)
class SourceFile:
    path: Path
    text: bytes
    is_package: bool = False


@dataclass(frozen=True, eq=False)
class UserCode(MetaPathFinder, Loader):
    """Source files by module name. They are imported from memory, so what runs is what was hashed."""

    modules: Mapping[str, SourceFile]

    @classmethod
    def collect(cls, path: Path, text: bytes) -> UserCode:
        modules = {_MAIN: SourceFile(path, text)}
        waiting = [_MAIN]
        while waiting:
            importer = waiting.pop()
            for name in _imported_names(importer, modules[importer]):
                if name not in modules and (found := _beside(path.parent, name, modules)):
                    modules[name] = found
                    waiting.append(name)
        return cls(modules)

    @classmethod
    def joined(cls, saved: Mapping[str, SourceFile], code: UserCode | None) -> UserCode | None:
        """The modules that were saved with a model, and those of `code`, which come first."""
        if not saved:
            return code
        return cls({_MAIN: SourceFile(Path(_MAIN), b""), **saved, **(code.modules if code else {})})

    @property
    def main(self) -> SourceFile:
        return self.modules[_MAIN]

    @property
    def sha256(self) -> str:
        """The file's own hash if it stands alone; otherwise one over it and all that it imports."""
        hashes = {name: hashlib.sha256(file.text).hexdigest() for name, file in self.modules.items()}
        joined = repr(sorted(hashes.items())).encode()
        return hashes[_MAIN] if len(hashes) == 1 else hashlib.sha256(joined).hexdigest()

    @contextmanager
    def without_namesakes(self) -> Iterator[None]:
        """Meanwhile, set aside any modules of these names that a calling program has imported."""
        _forget_earlier_code()
        names = [name for name in self.modules if name in sys.modules and not is_installed(name)]
        namesakes = {name: sys.modules.pop(name) for name in names}
        try:
            yield
        finally:
            sys.modules.update(namesakes)

    def run(self) -> ModuleType:
        """Import the file afresh. The finder stays, for imports inside functions."""
        sys.meta_path.insert(0, self)
        module = sys.modules[_MAIN] = module_from_spec(ModuleSpec(_MAIN, self))
        self.exec_module(module)
        return module

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = self.modules.get(fullname)
        return ModuleSpec(fullname, self, is_package=file.is_package) if file else None

    def exec_module(self, module: ModuleType) -> None:
        file = self.modules[module.__name__]
        vars(module).update({"__file__": str(file.path), USER_MODULE: True})
        exec(compile(file.text, file.path, "exec", dont_inherit=True), vars(module))


def is_users(definition: object) -> bool:
    """Whether a class or function was defined in the user's files, and not only imported into them."""
    return USER_MODULE in getattr(sys.modules.get(getattr(definition, "__module__", "")), "__dict__", ())


def is_installed(module: str) -> bool:
    """Whether it belongs to Python or to a library, rather than to some folder on the path."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return True
    libraries = [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    return PathFinder.find_spec(top, libraries) is not None


def _forget_earlier_code() -> None:
    """Another model in this process may have had other files of the same names."""
    for finder in [finder for finder in sys.meta_path if isinstance(finder, UserCode)]:
        sys.meta_path.remove(finder)
        for name in finder.modules:
            if hasattr(sys.modules.get(name), USER_MODULE):
                del sys.modules[name]


def _imported_names(module: str, file: SourceFile) -> Iterator[str]:
    """Every name that an import statement in the file may load, each package before its parts."""
    with foreign_code(f"Cannot read {file.path}"):
        tree = ast.parse(file.text, file.path.name)
    package = module.split(".")[: None if file.is_package else -1]
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        base = []
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
        for alias in node.names:
            parts = base + alias.name.split(".")
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _beside(folder: Path, name: str, known: Mapping[str, SourceFile]) -> SourceFile | None:
    parent = name.rpartition(".")[0]
    if parent and not (parent in known and known[parent].is_package):
        return None
    stem = folder.joinpath(*name.split("."))
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        if path.is_file():
            return SourceFile(path, path.read_bytes(), is_package=path.parent == stem)
    # As in Python, a plain folder is a package only if nothing installed has its name.
    if stem.is_dir() and (parent or not _is_importable(name)):
        return SourceFile(stem, b"", is_package=True)
    return None


def _is_importable(name: str) -> bool:
    finders = (finder for finder in sys.meta_path if not isinstance(finder, UserCode))
    return any((spec := finder.find_spec(name, None)) and spec.origin for finder in finders)
