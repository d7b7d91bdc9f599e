import ast
import re

import sessgnn
from tests.helpers import REPOSITORY

SOURCE = REPOSITORY / "sessgnn"


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_each_package_imports_only_from_those_above_it():
    page = (REPOSITORY / "docs/architecture.md").read_text("utf-8")
    order = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", page, re.M)))
    files = [path for path in SOURCE.rglob("*.py") if path.parent != SOURCE or path.stem[0] != "_"]
    package_of = {path: path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in files}
    assert set(package_of.values()) == set(order)
    upward = [
        f"{path.relative_to(SOURCE)} imports {name}"
        for path, package in package_of.items()
        for name in imported_by(path)
        if name.startswith("sessgnn.") and order.index(name.split(".")[1]) > order.index(package)
    ]
    assert upward == []


def test_training_names_no_concrete_loss_or_model():
    concrete = {name for name in sessgnn.losses.__all__ if name.endswith("Loss")}
    concrete |= {model.__name__ for model in sessgnn.models.MODELS.values()}
    concrete |= {"Blend", "CountingModel", "EmbeddingModel"}
    for package in ("training", "evaluation", "recommender"):
        for path in (SOURCE / package).glob("*.py"):
            assert not concrete & {name.split(".")[-1] for name in imported_by(path)}, path


def test_the_public_names_are_listed_and_real():
    assert {"fit", "train", "Recommender", "create_model", "datasets"} <= set(dir(sessgnn))
    assert all(getattr(sessgnn, name) for name in dir(sessgnn))
