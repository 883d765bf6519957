"""The release, and the versions of the libraries whose arithmetic can reach a result."""

import sys

__version__ = "0.2.0"

# By the name of their module.
_LIBRARIES = {
    "lime_cli": "lime-cli",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    **{name: name for name in ("numpy", "pandas", "scipy", "numba", "xgboost", "lightgbm")},
    **{name: name for name in ("catboost", "statsmodels", "onnxruntime", "torch", "tensorflow")},
}


def loaded_versions() -> dict[str, str]:
    versions = {
        name: getattr(sys.modules.get(module), "__version__", "") for module, name in _LIBRARIES.items()
    }
    return {name: str(version) for name, version in sorted(versions.items()) if version}
