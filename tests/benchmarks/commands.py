"""The product's two commands, as a benchmark runs them."""

import json
import subprocess
import sys


def command(package, *arguments):
    return [sys.executable, "-m", package, *arguments, "--json"]


def reply(*arguments):
    return json.loads(subprocess.check_output(command(*arguments)))
