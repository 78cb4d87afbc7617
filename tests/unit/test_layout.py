"""The packages stand in an order, and each imports only those before it."""

import ast
import tomllib
from graphlib import TopologicalSorter

import pytest
from running import ROOT, run_apart

CORE = """base geometry dosimetry plan naming protocol anatomy dose_engine methods methods.published methods.voxel_trees
methods.registry models objectives qa workflow library commissioning replanning audit"""
PLUGIN = "runtime inputs reports commands demo installation session window cli api button"
ORDER = [
    *(f"core.{name}" for name in CORE.split()),
    "adapters",
    "templates",
    *(f"plugin.{name}" for name in PLUGIN.split()),
]
NOT_IN_CORE = {"pydicom", "typer", "rich", "matplotlib", "jinja2", "PySide6", "clr"}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("core", "adapters", "templates", "plugin")
    for path in (ROOT / top).rglob("*.py")
}


def tree_of(module):
    return ast.parse(SOURCES[module].read_text(encoding="utf-8"))


def imports(module):
    """Whole dotted names, also of the imports inside functions."""
    package = ["priorplan", *SOURCES[module].relative_to(ROOT).parts[:-1]]
    for node in ast.walk(tree_of(module)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            yield from (".".join([*base, *filter(None, [node.module]), alias.name]) for alias in node.names)


def own_imports(module):
    names = [name.removeprefix("priorplan.") for name in imports(module) if name.startswith("priorplan.")]
    return {name if name in SOURCES else name.rpartition(".")[0] for name in names}


def place_of(module):
    return ORDER.index(max((name for name in ORDER if f"{module}.".startswith(f"{name}.")), key=len))


def test_a_package_imports_only_those_before_it():
    modules = SOURCES.keys() - {"core", "plugin"}
    assert not [(each, other) for each in modules for other in own_imports(each) if place_of(other) > place_of(each)]


def test_no_modules_import_each_other_in_a_circle():
    order = TopologicalSorter({module: own_imports(module) - {module} for module in SOURCES}).static_order()
    assert set(order) == set(SOURCES)


@pytest.mark.parametrize("top", ["core", "plugin"])
def test_few_modules_are_loose_and_every_package_says_its_job(top):
    assert len([path for path in (ROOT / top).glob("*.py") if path.stem != "__init__"]) <= 3
    packages = [module for module, path in SOURCES.items() if module.startswith(top) and path.stem == "__init__"]
    assert not [module for module in packages if len((ast.get_docstring(tree_of(module)) or "").splitlines()) < 3]


def test_no_module_imports_what_it_must_not():
    for module in SOURCES:
        names = set(imports(module))
        libraries = {name.partition(".")[0] for name in names}
        assert not libraries & {"pickle", "socket", "http", "requests", "core", "adapters", "plugin"}, module
        assert all(name.startswith("urllib.parse") for name in names if name.startswith("urllib")), module
        assert not (module.startswith("core") and libraries & NOT_IN_CORE), module


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT).parts for path in SOURCES.values()}
    assert {".".join(("priorplan", *parts)) for parts in folders} == set(listed)


def test_help_imports_nothing_heavy():
    result = run_apart("--help", before="import atexit, sys; atexit.register(lambda: print(*sys.modules))")
    assert "predict" in result.out
    assert not {"numpy", "pydicom", "numba", "matplotlib", "pydantic"} & set(result.out.split())
