"""Reads the GPUs, their driver and the toolkit from the tools that list them."""

import re

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.parsers.environment.tables import is_read, table
from bot.logs.scanner import rule

QUERY_REACH = 4096
"""GitHub Actions lists a step's variables between its command and its output."""

# The patterns are compiled when they are first used, since most logs need few of them.
_VERSION = r"(\d{1,4}(?:\.\d{1,10}){1,4})"
_FIELD = r"[^:\n]{1,80}+:.*"
_LISTINGS = {
    # Each listing has a pattern for its first line, one for its rows, and one for a GPU in it.
    # The table of `nvidia-smi`, whose `CUDA Version` is the driver's limit and not the toolkit:
    r"\| NVIDIA-SMI ": (
        r"[|+](?! NVIDIA-SMI).*",
        r"\| ++(?P<index>\d++) ++(?P<model>\S.{0,80}?) {1,40}+(?:On|Off|N/A|TCC|WDDM|MCDM) *+\|",
    ),
    # `nvidia-smi -L`, and PyTorch's `collect_env`:
    r"GPU \d++: .*\(UUID: |GPU models and configuration *+:": (
        r"(?:GPU \d++:|MIG ).*",
        r"(?:GPU models and configuration *+: *+(?=GPU |AMD )|(?=GPU \d))"
        r"(?:GPU (?P<index>\d++): )?+(?P<model>[^(\n]++)",
    ),
    # `nvidia-smi -q`:
    r"Product Name ++: (?:NVIDIA|Tesla|Quadro|GeForce|GRID|TITAN|[A-Z]\d)": (
        r"(?!Timestamp +:.*\nDriver).*  : .*|GPU [\dA-F:.]++|[A-Z\d][\w /()-]{0,60}+",
        r"Product Name ++: (?P<model>.+)",
    ),
    # `rocminfo`, which lists the processors too:
    r"Marketing Name:": (
        rf"{_FIELD}|\*++ *+|(?:Agent|Pool|ISA) \d++ *+|[xyz] .*",
        r"Marketing Name: *+(?P<model>(?!.*(?:EPYC|Ryzen|Intel|Processor|CPU))\S.*+)"
        r"(?!\nVendor Name: *+CPU)",
    ),
    # `rocm-smi --showproductname`:
    r"GPU\[\d++\]\s*+: Card [Ss]eries:": (
        r"GPU\[.*",
        r"GPU\[(?P<index>\d++)\][ \t]*+: Card [Ss]eries:[ \t]*+(?P<model>.+)",
    ),
    # `amd-smi static`, and `amd-smi` alone:
    r"MARKET_NAME: ": (_FIELD, r"MARKET_NAME: (?P<model>.+)"),
    r"\| AMD-SMI ": (
        r"[|+](?! AMD-SMI).*",
        r"\| (?P<index>[\da-f]{4}:[\da-f:.]{7}) ++(?P<model>[^|\n]++)\|",
    ),
    # CuPy's `show_config`:
    r"Device \d++ Name ++: ": (r"Device \d.*", r"Device (?P<index>\d++) Name ++: (?P<model>.+)"),
}
_DRIVER = regex(
    r"(?:\| NVIDIA-SMI .{0,80}?(?:Driver|KMD) Version:|(?:Nvidia d|D)river [Vv]ersion *+:"
    r"|NVRM version: .{0,80}?Module(?: for \w++)?|ROCk module version"
    rf"|(?:\| AMD-SMI|AMDSMI Tool:) .{{0,160}}?amdgpu version:) ++{_VERSION}"
)
_CUDA = regex(
    r"(?:Cuda compilation tools, release [\d.]++, V|-- The CUDA compiler identification is NVIDIA "
    r"|-- Found CUDAToolkit: .{0,300}?\(found (?:suitable )?version \"|CUDA runtime version *+: "
    rf"|CUDA Version (?=[\d.]++$)){_VERSION}"
)
_ROCM = regex(rf"(?:(?:\| AMD-SMI|AMDSMI Tool:) .{{0,160}}?)?ROCm version: {_VERSION}")
_HIP = regex(r"HIP (?:runtime )?version *+: (\d{1,2}\.\d{1,2})\.")
"""HIP's first two numbers are those of the ROCm release."""
_BUILT_WITH = regex(r"(CUDA|ROCM) used to build PyTorch *+: (\d{1,2}\.\d{1,2})")
_CSV_HEADER = regex(r"[a-z][\w.]*+(?: \[\w++\]| \[%\])?(?:, [a-z][\w.]*+(?: \[\w++\]| \[%\])?)*+")
_CSV_MODEL = regex(r"(?:NVIDIA|Tesla|Quadro) (?=.*\d)[\w -]{1,60}+")


@rule(
    "| NVIDIA-SMI ", " (UUID: GPU-", "GPU models and configuration", "Product Name   ",
    "Marketing Name:", ": Card series:", ": Card Series:", "MARKET_NAME: ", "| AMD-SMI ",
    "Device 0 Name ",
)  # fmt: skip
def listing(job: ParsedJob, line: Line) -> bool:
    for first, (row, gpu) in _LISTINGS.items():
        if re.match(first, line.text) and not is_read(job, line):
            text = table(job, line, row)
            models = {
                found.groupdict().get("index") or found.start(): found["model"].strip()
                for found in re.finditer(rf"(?m)^{gpu}", text)
            }
            job.environment.note_gpus([each for each in models.values() if each not in ("", "N/A")])
            if amdgpu := re.search(rf"DRIVER:\n(?:NAME: .*\n)?VERSION: {_VERSION}", text):
                job.environment.driver = amdgpu[1]
            break
    return False


@rule(
    "| NVIDIA-SMI ", "Driver Version   ", "river version", "NVRM version: ", "ROCk module version",
    "amdgpu version: ",
)  # fmt: skip
def driver(job: ParsedJob, line: Line) -> bool:
    if found := _DRIVER.match(line.text):
        job.environment.driver = found[1]
    return False


@rule("NVIDIA ", "Tesla ", "Quadro ", "driver_version")
def csv(job: ParsedJob, line: Line) -> bool:
    """Read `nvidia-smi --query-gpu`. Its header names the columns, or else its command does."""
    if "driver_version" in line.text:
        first = line.below
    elif any(_CSV_MODEL.fullmatch(cell) for cell in line.text.split(", ")):
        first = line
    else:
        return False
    if not first or is_read(job, first):
        return False
    above = first.above
    if has_header := bool(above and _CSV_HEADER.fullmatch(above.text)):
        columns = above.text.split(", ") if above else []
    else:
        queries = re.findall(rb"--query-gpu[= ]['\"]?([\w.,]++)", first.bytes_before(QUERY_REACH))
        columns = queries[-1].decode().split(",") if queries else []
    row = rf"(?=.*\d)[^,\n]++(?:, [^,\n]++){{{max(len(columns) - 1, 0)}}}"
    if not columns or not re.fullmatch(row, first.text):
        return False
    models: list[str] = []
    for text in table(job, first, row).split("\n"):
        cells = dict(zip(columns, text.split(", "), strict=False))
        model, version = cells.get("name") or cells.get("gpu_name"), cells.get("driver_version")
        if model and _CSV_MODEL.fullmatch(model):
            models.append(model)
        elif model or not re.fullmatch(_VERSION, version or ""):
            break
        if version and re.fullmatch(_VERSION, version):
            job.environment.driver = version
    # A script that leaves the header out often asks about one GPU alone.
    job.environment.note_gpus(models, sure=has_header)
    return False


@rule(
    "Cuda compilation tools", "The CUDA compiler identification", "Found CUDAToolkit: ",
    "CUDA runtime version", "CUDA Version 1", "ROCm version: ", "HIP version",
    "HIP runtime version", " used to build PyTorch",
)  # fmt: skip
def toolkit(job: ParsedJob, line: Line) -> bool:
    if found := _CUDA.match(line.text):
        job.environment.note_toolkit(f"CUDA {found[1]}")
    elif found := _ROCM.match(line.text) or _HIP.match(line.text):
        job.environment.note_toolkit(f"ROCm {found[1]}")
    elif found := _BUILT_WITH.match(line.text):
        job.environment.note_toolkit(f"{found[1].replace('ROCM', 'ROCm')} {found[2]}", sure=False)
    return False
