from pathlib import Path

import pytest

from agentweb.core.data import digest
from agentweb.system.user_code.imports import project_files
from agentweb.system.user_code.loading import locate, make_importable, script_digest, source_digest

PROJECT = {
    "rates.py": "RATE = 1",
    "unused.py": "",
    "shop/__init__.py": "",
    "shop/prices.py": "from . import tax\nfrom .deep.codes import CODE",
    "shop/tax.py": "import rates, json, shop.prices",
    "shop/deep/codes.py": "CODE = 1",
    "wrapping.py": "def logged(function):\n    return lambda message: function(message)",
}
ALL_OF_PRICES = {"rates.py", "shop/__init__.py", "shop/prices.py", "shop/tax.py", "shop/deep/codes.py"}


@pytest.fixture(autouse=True)
def project():
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def identity(reference="agent.py:answer"):
    make_importable([])
    return source_digest(locate(reference, "key"))


@pytest.mark.parametrize(
    ("code", "followed"),
    [
        ("import rates", {"rates.py"}),
        ("from shop import prices", ALL_OF_PRICES),
        ("def later():\n    import shop.tax as tax", ALL_OF_PRICES),
        ("def later():\n    from shop.deep.codes import CODE", {"shop/__init__.py", "shop/deep/codes.py"}),
        ("import importlib\nimportlib.import_module('rates')", {"rates.py"}),
        ("import json, os.path, numpy\nfrom agentweb.plugin import Task", set()),
    ],
)
def test_an_edit_changes_the_identity_only_if_the_file_is_imported(code, followed):
    Path("agent.py").write_text(f"{code}\ndef answer(message): return ''")
    changed = set()
    for name in PROJECT:
        before = identity()
        Path(name).write_text(PROJECT[name] + "\n# edited")
        if identity() != before:
            changed.add(name)
    assert changed == followed


def test_a_file_with_no_import_from_the_project_is_hashed_by_its_text_alone():
    text = "import json\ndef answer(message): return ''"
    Path("shop/alone.py").write_text(text)
    assert identity("shop.alone:answer") == identity("shop/alone.py:answer") == digest(text)


@pytest.mark.parametrize("made", ["wrapping.logged(str)", "functools.partial(str)"])
def test_the_named_file_counts_when_the_function_was_made_elsewhere(made):
    Path("agent.py").write_text(f"import functools, wrapping\nanswer = {made}")
    before = identity()
    Path("agent.py").write_text(f"import functools, wrapping\nanswer = {made} # edited")
    assert identity() != before


def test_an_edited_module_is_run_afresh_in_the_same_process():
    Path("agent.py").write_text("from rates import RATE\ndef answer(): return RATE")
    identity()
    Path("rates.py").write_text("RATE = 2")
    identity()
    assert locate("agent.py:answer", "key")() == 2


def test_a_script_is_followed_from_its_own_folder_even_through_a_broken_module(tmp_path):
    Path("shop/run.py").write_text("import tax, not_installed\nraise SystemExit")
    Path("shop/tax.py").write_text("def broken(:")
    assert [file.name for file in project_files(Path("shop/run.py"))] == ["run.py", "tax.py"]
    before = script_digest(Path("shop/run.py"))
    assert script_digest(Path("shop").rename("moved") / "run.py") == before
