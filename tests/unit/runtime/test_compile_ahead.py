"""A second process compiles what the server is about to import."""

import marshal
import os
import subprocess
import sys
from importlib.util import source_hash

import pytest

from agentcore.server import compile_ahead
from agentcore.server.compiler import SIZE_BYTES, files_of

FILES = {
    "shop/__init__.py": "from . import prices\nfrom .stock import (\n    shelves,\n    Bin,\n)\n",
    "shop/prices.py": "import json\nimport tax\nimport shop\n",
    "shop/stock/__init__.py": "Bin = 1\nif Bin == 2:\n    import shop.unused\n",
    "shop/stock/shelves.py": '"""For example:\nfrom .... import x\nimport broken\n"""\nSIZE = 3\n',
    "shop/unused.py": "",
    "broken.py": "print 'hello'\n",
    "tax.py": "# coding: latin-1\nNAME = 'Köln'\n",
}
SERVER = """
import sys
from pathlib import Path
from agentcore.server import compile_ahead

folder = Path.cwd()
assert compile_ahead.start(str(folder), ["shop"]).wait() == 0
{meanwhile}
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(Path(args[1]).name))
import shop, shop.unused, tax
print(ascii([compiled, tax.NAME, shop.stock.shelves.SIZE]))
"""


@pytest.fixture
def bundle(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "latin-1")
    return tmp_path


def start_server(bundle, meanwhile=""):
    command = [sys.executable, "-B", "-c", SERVER.format(meanwhile=meanwhile)]
    done = subprocess.run(command, cwd=bundle, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_files_are_found_in_the_order_of_their_import(bundle):
    found = [path.removeprefix(f"{bundle}/") for path, _ in files_of("shop", str(bundle), set())]
    assert found == [
        "shop/__init__.py",
        "shop/prices.py",
        "tax.py",
        "shop/stock/__init__.py",
        "shop/stock/shelves.py",
        "broken.py",
    ]


def test_the_server_compiles_only_what_the_helper_did_not_reach(bundle):
    assert start_server(bundle) == ascii([["unused.py"], "Köln", 3])
    assert not list(bundle.rglob("*.pyc"))


def test_a_file_that_has_changed_is_compiled_again(bundle):
    edit = "Path('tax.py').write_text('NAME = 1')"
    assert start_server(bundle, edit) == ascii([["tax.py", "unused.py"], 1, 3])


def test_a_record_is_used_only_once_it_is_whole():
    source = b"# a long comment\n" * 20 + b"TEXT = '" + b"x" * 70_000 + b"'"
    code = marshal.dumps(compile(source, "a.py", "exec"))
    record = marshal.dumps((("a.py", source_hash(source)), code))
    whole, output = len(record).to_bytes(SIZE_BYTES) + record, compile_ahead._Output()
    with output.file:
        for piece in (whole[:2], whole[2:3], whole[3:4], whole[4:-1], whole[-1:]):
            assert output.take("a.py", source) is None
            os.write(output.file.fileno(), piece)
        assert output.take("a.py", source).co_names == ("TEXT",)


def test_half_a_size_is_not_taken_for_a_smaller_record(monkeypatch):
    code = marshal.dumps(compile(b"", "a.py", "exec"))
    record = marshal.dumps((("a.py", source_hash(b"")), code)).ljust(1000)
    whole, output = len(record).to_bytes(SIZE_BYTES) + record, compile_ahead._Output()
    rest, read = [whole[3:]], os.pread

    def read_as_the_helper_writes_on(descriptor, size, at):
        found = read(descriptor, size, at)
        os.write(descriptor, rest.pop() if rest else b"")
        return found

    with output.file:
        os.write(output.file.fileno(), whole[:3])
        monkeypatch.setattr(os, "pread", read_as_the_helper_writes_on)
        assert output.take("a.py", b"") is None
        assert output.take("a.py", b"").co_filename == "a.py"
