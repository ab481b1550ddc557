"""What `warpwatch run` learns of a Catch2 test that fails more than once."""

import pytest

from bot.logs.quarantine.read_run import read_run
from bot.logs.signatures.custom import CustomSignatures

RULE = "-" * 79


def heading(section):
    return f"{RULE}\nscans\n  {section}\n{RULE}\nscan.cpp:3\n{'.' * 79}\n\n"


def failed(line, check):
    return f"scan.cpp:{line}: FAILED:\n  CHECK( {check} )\nwith expansion:\n  1 == 2\n\n"


@pytest.mark.parametrize(
    ("later", "again", "apart"),
    [
        (failed(8, "rows == 2"), False, False),
        (failed(9, "sum == 2"), True, False),
        (heading("backwards") + failed(20, "sum == 2"), True, True),
    ],
)
def test_a_later_failure_is_noted(later, again, apart):
    output = heading("forwards") + failed(8, "rows == 2") + later
    results = read_run("./scan", [output.encode()], 2, CustomSignatures(()), is_ctest=False)
    [failure] = results.failures
    assert (failure.fails_again, failure.fails_apart) == (again, apart)
