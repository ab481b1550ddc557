"""Retries in a GoogleTest program."""

import re

from bot.lab.commands import Command
from bot.lab.quarantine.suites import EVERYTHING, OutputOf, Remainder, Selectable, batches
from bot.logs.quarantine.run_results import Failure, Program
from bot.logs.runners.base import Selection
from bot.logs.runners.gtest import SHARD_VARIABLES
from bot.logs.runners.options import option_name

MAX_FILTER = 100_000
"""Linux allows 128 KiB for one argument or variable."""

_SUITE = re.compile(r"(\S+\.)(?: +#.*)?")
_TEST = re.compile(r"  (\S+)(?: +#.*)?")
_DISABLED = re.compile(r"(?:^|[./])DISABLED_")


class GoogleTest(Selectable):
    def __init__(self, command: Command, program: Program, output_of: OutputOf) -> None:
        super().__init__(command, program)
        self._output_of = output_of

    def whole(self) -> Command:
        return self.launch(EVERYTHING, named=self.names_its_failures)

    def alone(self, failure: Failure) -> Command | None:
        place = self.own_place(failure)
        if place is None or (failure.needs_earlier_tests and not self.program.names_tests):
            return None
        tests = (*(place.earlier if failure.needs_earlier_tests else ()), place.name)
        if len(":".join(tests)) > MAX_FILTER:
            return None
        return self.launch(Selection(tests=tests, seed=place.seed), once=True)

    def remainders(self) -> list[Remainder] | None:
        program = self.program
        names = list(dict.fromkeys([*(each.name for each in program.victims), *program.skipped]))
        if program.stopped:
            listed = self._listed() if self.knows_where_it_stopped else []
            # A list that is not the one that ran could leave a test out.
            if len(listed) != program.announced or not program.ended.issubset(listed):
                return None
            done = program.ended
            if self._setting("GTEST_REPEAT") not in ("", "1"):  # The others have repeats to come.
                done = done & {each.place.name for each in program.failures if each.place}
            names = [name for name in listed if name not in done]
        return [
            Remainder(self.launch(Selection(tests=batch, seed=program.seed)), len(batch))
            for batch in batches(names, MAX_FILTER)
        ]

    def launch(self, selection: Selection, *, named: bool = True, once: bool = False) -> Command:
        """Run a selection to its end, and leave the report of the full run as it is."""
        command = self.command.select(selection) or self.command
        for name, value in self.overrides(named=named, once=once).items():
            command = command.without_flags(f"--{name.lower()}").with_variables([(name, value)])
        return command

    def overrides(self, *, named: bool, once: bool) -> dict[str, str]:
        """Give the variables that undo the job's own settings, where it has them."""
        wanted = {"GTEST_FAIL_FAST": "0"}
        wanted |= {"GTEST_BRIEF": "0"} if named else {}
        wanted |= {"GTEST_REPEAT": "1"} if once else {}
        return {name: value for name, value in wanted.items() if self._setting(name)}

    def _setting(self, variable: str) -> str:
        """Give a setting's value, which is empty if it is off. A flag overrules its variable."""
        invocation = self.command.invocation
        flags = (w for w in invocation.arguments if option_name(w) == f"--{variable.lower()}")
        values = [word.partition("=")[2] or "1" for word in flags]
        value = values[-1] if values else dict(invocation.environment).get(variable, "")
        return "" if value in ("0", "false") else value

    def _listed(self) -> list[str]:
        """List the tests that the command runs. Not every release applies a shard to its list."""
        command = self.command.select(EVERYTHING) or self.command
        arguments = (*command.invocation.arguments, "--gtest_list_tests")
        listing = command.without_variables(SHARD_VARIABLES).with_arguments(arguments)
        names: dict[str, None] = {}
        suite = ""
        for line in self._output_of(listing).splitlines():
            if found := _SUITE.fullmatch(line):
                suite = found[1]
            elif suite and (found := _TEST.fullmatch(line)):
                names[suite + found[1]] = None
        runs_all = self._setting("GTEST_ALSO_RUN_DISABLED_TESTS")
        listed = [name for name in names if runs_all or not _DISABLED.search(name)]
        index, total = (self._setting(f"GTEST_{n}") or "0" for n in ("SHARD_INDEX", "TOTAL_SHARDS"))
        is_sharded = index.isdecimal() and total.isdecimal() and int(total)
        return listed[int(index) :: int(total)] if is_sharded else listed
