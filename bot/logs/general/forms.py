"""Tells what a line of any tool's output is, by its form alone."""

import re
from enum import IntEnum, auto

from bot.logs.lazy import regex

MAX_READ = 300
"""A line's form shows within this many characters."""


class Form(IntEnum):
    ERROR = auto()
    """A tool labelled the line as an error, and it gives a reason."""
    COMPLAINT = auto()
    """The line has no such label, but its words say that something is wrong."""
    VERDICT = auto()
    """The line says only that something failed, as `make` does below a compiler's error."""
    OUTPUT = auto()
    COMMAND = auto()
    WARNING = auto()
    NOISE = auto()
    """This is progress, a stack frame, a hint, or a line of the CI system's own."""


_COMMAND = regex(r"\+{1,9} [^\s+]|\$ \S|(?:##)?\[command\]|Step \d+/\d+ : |#\d++ \[[^]]*\d/\d+\] ")
_NOISE = regex(r"""(?x)
  # The CI system's own lines, and lines with no words
    \#\#\[|::(?:debug|notice|warning|group|endgroup)|\[Pipeline\]|section_(?:start|end):|travis_
  | (?:~~~|---|\+\+\+|\^\^\^)\ (?![ab]/|FAIL|/)|\+\ (?:echo|printf|set|exit|local|\[)\b
  | (?:npm\ (?:error|ERR!)|\[\w++\]|\d++)?[\W_]*+$
  # Stack frames
  | (?:at|from)\ \S.*(?:\d\)?|\))$|File\ ".*",\ line\ \d|Traceback\ \(most|\.\.\.\ \d+\ more
  | \#\d++\ ++0x|\d++:\ 0x|Dockerfile\S*:\d+$
  # Progress
  | \[\ *+\d++(?:%|/\d++)\](?!.*(?i:error:|failed))|.*\d%\ ?(?:\w++\ )?[|\[(]
  | .*\d\ ?[kKMG]i?B/s
  | (?:\[INFO\]\ )?(?:Download|Collect|Compil|Install|Unpack|Extract|Fetch|Pull|[Cc]opy|[Cc]reat
      |Resolv|Receiv|Prepar|Select|Remov|Us|Upload)(?:ing|ed)\ (?!.*(?i:fail|error:))
  | Run\ starting\.
  | Setting\ up|Requirement\ already|Get:\d|Hit:\d|checking\ .*\.\.\.
  | --\ (?:Installing|Looking|Performing)
  | g?make(?:\[\d++\])?:\ (?:Leaving|Entering|\*\*\*\ Waiting)|[0-9a-f]{12}:\ [A-Z]
  | \#\d++\ (?:DONE|CACHED|CANCELED|sha256:|extracting|\.\.\.)|(?:real|user|sys)\s++\d++m
  # A row of statistics
  | [A-Z][\w\ ()/+-]{3,50}?\ {4,}+[\d.]++(?:\ \S{1,6})?$
  # Hints
  | (?:\S++\ )?(?:[Nn]ote|NOTE|[Hh]int):
  | (?:npm\ (?:error|ERR!)\ |\[ERROR\]\ |[>*]\ |info\ )?(?:
      (?:Re-?run|Run)\ (?:\w++\ )?(?:with|using)|To\ see\ the\ full|For\ (?:more|a\ full)
    | A\ complete\ log|After\ correcting|Get\ more\ help|Try:|Visit\ http|Some\ errors\ have
    | \[Help\ \d|/\S++\.log$)
  | npm\ (?:error|ERR!)\ (?:code|errno|syscall|path|command|cwd|workspace|location)\ \S
""")
_WARNING = regex(r"""(?x)
    (?:\S++\ ){0,4}?[\[(]?(?:WARN(?:ING)?|DEBUG|TRACE|[Ww]arn(?:ing)?|\w++(?<=Warning))
      (?:[\]):]|\ ++[A-Z\[-]|\ \#?[\w-]++:)
  | (?:npm|yarn)\ (?:warn|notice|WARN)|warning\ |warnings\.warn|[WI](?:\d{4}|\ \S++)\ (?<=[\d\]]\ )
  | .*level=(?:warn|debug)
  | (?!.*(?i:error)).*\b(?:[Dd]eprecated|XFAIL)\b
""")
_FATAL_WARNINGS = regex(
    r"(?i)warnings?,? (?:\w+ ){0,2}(?:as errors?|strict mode)|too many warnings"
)
_LABEL = regex(r"""(?x)
    (?:^|[\s\[(:|>*])(?:ERROR|FATAL|CRITICAL|SEVERE|PANIC|FAIL(?:ED|URE)?|ERR!)(?:$|[\s\]):!|])
  | (?:^|[:)\]>*]\ ++|\[|\d\ ++(?:-\ )?)(?:\w++\ )?
      (?i:error|fatal|critical|panic|exception|abort(?:ed|ing)?)
      (?:\ ?[\[(][\w.:/-]++[\])]|\ [A-Z]*+\d++)?\ ?[:!\]]
  | ^(?:npm\ |\d++:\d++\ ++)?(?i:error|fatal|critical)\ (?!rate|count|handl|code|log|messag|bar)
  | \w(?:Error|Exception)\b(?:\ \[\w++\])?(?::|$)|^Caused\ by:|^[EFe]:\ |^[EF]\d{4}\s
  | ^\[?!\]?\ \S|^CONFLICT\s
  | level"?[=:]\ ?"?(?:error|fatal)|^not\ ok\b|\*\*\*\ [A-Za-z].*\.\ ++Stop\.
  | ^\W{0,3}[❌✗✘✖\N{MULTIPLICATION SIGN}\N{VECTOR OR CROSS PRODUCT}🚨⛔🛑]
  | ^\S*sh:\ (?:line\ )?\d++:\ (?!\ *\d)
""")
_FROM_A_TOOL = regex(r"(?!(?:info|debug|status|reason|message|result):)[a-z./][\w./+-]{1,80}+: \S")
"""Unix programs begin an error with their own name."""
_LOCATED = regex(r"[^\s:()]*[./]\w++(?::\d++(?::\d++)?:|\(\d++(?:,\d++)?\) ?:)\s*+\S")
_COMPLAINT = regex(r"""(?xi)
    \b(?:fail(?:s|ed|ure|ures|ing)?|errors?|cannot|can't|could\ ?not|couldn't|unable|denied
    |refus\w++|reject\w*+|invalid|illegal|missing|mismatch\w*+|unexpected\w*+|unknown|undefined
    |unrecogni[sz]ed|unsupported|unresolved|unavailable|unauthori[sz]ed|forbidden|incompatible
    |incorrect\w*+|wrong|bad|conflicts?|broken|corrupt\w*+|exceed\w*+|regress\w*+|violat\w++
    |differs?|expected|assert(?:ion)?|timed\ out|aborted|aborting|must|requires|outdated|out\ of
    |too\ \w++|already\ exists|is\ (?:below|nan)|nothing\ provides|dirty|not\ in
    |(?:is|are|was|were|does|do|did|has|have|will)(?:\ not|n't)
    |not\ (?:\w++(?<=ed)|found|set|met|an?|valid)
    |no\ (?:\w++\ ){1,4}?(?:file|found|\w++(?<=ed)|available|left))(?![\w/-]|\.\w)
""")
# These phrases and command-line flags hold the words of failure, and report none.
_ALL_WELL = regex(r"""(?xi)
    \b(?:0|no|zero|without)\ (?:\w++\ )?(?:errors?|fail\w*+|issues|problems|violations)\b
  | \b(?:errors?|fail\w*+)\ ?[:=]\ ?(?:0|none|null|false|\[\])(?![\w.])
  | ^.*\((?:ignored|expected)\)
  | \bas\ expected|expected\ fail\w*+|(?<!\S)--?[a-z][\w-]*+(?:=\S++)?
""")
_PASSED_OR_QUOTED = regex(r"""(?x)
    \W{0,3}[✓✔✅√]|ok\b|\[?\ ?PASS|(?:ERROR:\ )?[Uu]sage:|\d++\ ?\||[+-](?:\s\s|[^\s-])
  | .*(?:\.\.\.|\s-)\ ?(?:ok|OK|PASS(?:ED)?|Passed|Success|done)$
""")
_VERDICT = regex(r"""(?xi)
    (?:exit(?:ed)?|return(?:ed|ing)?|fail(?:ed|ure)|finished|completed|terminated)\W{1,3}
      (?:\S++\ ){0,3}?(?:(?:exit\ ?)?(?:code|status|value|error)|with)\W{0,3}
      (?:-?\d{1,2}|[12]\d\d)?\W*+(?:\ in\ \S++)?$
  | \*\*\*\ \[.*\]\ error\ \d|recipe\ for\ target|not\ remade\ because|ninja:\ build\ stopped
  | did(?:\ not|n't)\ (?:complete|run|exit)\ successfully|subprocess-exited-with-error
  | see\ (?:above|below|previous|the\ (?:log|output|compil|report))|(?:errors?|log)\ above
  | (?:due\ to|because\ of)\ .{0,30}errors?|execution\ failed\ for\ task|failure\ occurred\ while
  | what\ went\ wrong|^>\ task\ \S++\ failed|^\[info\].*\bfailure\ \[|too\ many\ retries
  | \bcommand\ (?:failed|errored)(?:\.?$|:\ |\ with)|calledprocesserror|^failed:\ \S+\.o
  | \bcommand\ ['"`\[].*\b(?:failed|returned|exited)|lifecycle|custom\ build\ command
  | (?:finished|completed)\ with\ (?:\d++\ )?errors?\W*+$|exiting\ now|\bfail\w*+\W++in\ [\d.]++\ ?s
  | failed\ to\ execute\ goal.*(?:test\ failures|compilation\ failure:?\s*+$)
""")
# These words say that something failed, or what kind of thing it was, and nothing about why.
_EMPTY_WORDS = regex(r"""(?xi)
    \b(?:fail\w*+|errors?|err|errored|fatal|critical|exception|abort\w*+|exit\w*+|stop\w*+|halted
    |builds?|compil\w++|tests?|checks?|checked|jobs?|steps?|tasks?|scripts?|commands?|process|run
    |running|make|npm|app|suites?|source|files?|problems?|warnings?|passed|passing|skipped|total
    |found|occurred|generated|completed?|finished|execution|status|code|result|summary|info|end
    |undefined|with|an?|the|in|of|to|while|some|one|or|more|there|w(?:as|ere)|ha(?:s|ve)|and
    |caused|by|ms|sec\w*+|time)\b
""")

_QUIET_FORMS = (
    (Form.NOISE, _NOISE),
    (Form.COMMAND, _COMMAND),
    (Form.WARNING, _WARNING),
    (Form.OUTPUT, _PASSED_OR_QUOTED),
)


def makes_warnings_fatal(text: str) -> bool:
    """Whether the line says that the warnings above it are what failed."""
    return "arning" in text and bool(_FATAL_WARNINGS.search(text[:MAX_READ]))


def form_of(whole: str, *, annotated: bool = False) -> Form:
    """Classify a line. `annotated` says that the CI system marked it as an error."""
    text = whole[:MAX_READ]
    annotated = annotated or text.startswith("::error")
    if not text:
        return Form.NOISE
    if not annotated:
        for form, pattern in _QUIET_FORMS:
            if pattern.match(text):
                return form
    has_word = _COMPLAINT.search(text) or _LABEL.search(text)
    said = _ALL_WELL.sub(" ", text) if has_word else ""
    labelled = annotated or _LABEL.search(said)
    complains = labelled or _COMPLAINT.search(said) or _LOCATED.match(text)
    if (complains or "exit" in whole or "return" in whole) and _VERDICT.search(whole):
        return Form.VERDICT
    if not complains:
        return Form.OUTPUT
    if not re.search(r"[^\W\d_]{2}", _EMPTY_WORDS.sub("", text)):
        return Form.VERDICT
    return Form.ERROR if labelled or _FROM_A_TOOL.match(text) else Form.COMPLAINT
