"""A repository's own signatures. Their patterns are untrusted, so they run only on RE2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.logs.job import ParsedJob
from bot.logs.lines import Line, line_end
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.scanner import Rule
from bot.models.findings import Kind, Role
from bot.models.patterns import alternation, compile_untrusted
from bot.models.signatures import CustomSignature

_STRENGTHS = {
    Role.CAUSE: Strength.FATAL,
    Role.CONSEQUENCE: Strength.SECONDARY,
    Role.NOISE: Strength.NOISE,
}


class CustomSignatures:
    def __init__(self, signatures: Sequence[CustomSignature]) -> None:
        self._signatures = [(each, compile_untrusted(each.pattern)) for each in signatures]
        self._any = alternation(each.pattern for each in signatures)
        self.rule = Rule((), self._read)

    def hits(self, data: bytes) -> Iterator[int]:
        """Yield an offset within each line that a signature might match."""
        at = 0
        while self._signatures and at < len(data) and (found := self._any.search(data, at)):
            yield found.start()
            at = line_end(data, found.start()) + 1

    def _read(self, job: ParsedJob, line: Line) -> bool:
        text = line.whole.encode()
        for signature, pattern in self._signatures:
            if pattern.search(text) and not line.text.startswith("+ "):
                match = ErrorMatch(
                    kind=signature.kind,
                    title=signature.name,
                    identity=(("custom", signature.name),),
                    strength=_STRENGTHS[signature.role],
                    excerpt=line.text,
                    advice=signature.advice,
                )
                if match.kind is Kind.TEST_FAILURE:
                    match = replace(match, assertion=True, outer=replace(match, kind=Kind.CRASH))
                job.record(line, match, raised=signature.role is Role.CAUSE)
                return True
        return False
