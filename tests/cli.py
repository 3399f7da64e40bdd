"""Runs the `morpheus` command in this process."""

import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from morpheus_cli.main import main
from morpheus_llm import aws


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def morpheus(*args, input=None):
    stdout, stderr, code = io.StringIO(), io.StringIO(), 0
    with (
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        mock.patch("sys.stdin", io.StringIO(input or "")),
        mock.patch.dict(os.environ, COLUMNS="160"),
    ):
        try:
            main([str(arg) for arg in args])
        except SystemExit as exit:
            code = int(exit.code or 0)
    aws.reset_clients()
    return Ran(code, stdout.getvalue(), stderr.getvalue())
