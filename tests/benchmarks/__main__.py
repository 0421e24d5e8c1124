"""Measure opscope against its targets, beside its peers, and print Markdown tables.

It needs Linux, the benchmarks extra, `npm ci` in js/, and the folder of sample models beside the checkout.
The status is 1 if something of ours could not be measured. A missed target is only reported.
"""

import argparse
import compileall
import os
import platform
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

from tests.benchmarks.run import Run
from tests.benchmarks.table import Table
from tests.support import ROOT, SHARED, SHARED_IS_ABSENT

# Each has `measure(run)`, and `CHOICES` for --only. Its docstring is its title and its method.
SECTIONS = {
    name: import_module(f"tests.benchmarks.sections.{name}")
    for name in (
        "first_screen",
        "show",
        "structure",
        "layout",
        "opening",
        "frames",
        "growth",
        "weights",
        "sizes",
        "preview",
        "pictures",
        "relay",
        "widgets",
        "pytorch",
        "running",
    )
}


def parse_arguments():
    listing = "\n".join(f"  {name:14}{','.join(section.CHOICES)}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog=f"sections, and what --only takes in each:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="default: all")
    add("--only", type=lambda text: text.split(","), default=[], help="models, viewers, operations: a,b")
    add("--repeats", type=int, help="runs for each median, (default: up to 3, within 10 s)")
    add("--cap", type=float, default=60, help="seconds that a peer gets (default: 60)")
    add("--scale", type=float, default=1, help="shrinks the generated inputs, for a trial: 0.1")
    add("--screenshots", type=Path, help="a folder for pictures of what the browser sections timed")
    arguments = parser.parse_args()

    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")
    names = arguments.sections or list(SECTIONS)
    if unknown := set(arguments.only).difference(*(SECTIONS[name].CHOICES for name in names)):
        parser.error(f"these sections have no {', '.join(sorted(unknown))}; --help lists what they have")
    if arguments.only and not arguments.sections:
        names = [name for name in names if set(arguments.only) & set(SECTIONS[name].CHOICES)]
    if min(arguments.cap, arguments.scale) <= 0 or (arguments.repeats is not None and arguments.repeats < 1):
        parser.error("--repeats, --cap and --scale must be positive")
    if not SHARED.is_dir():
        parser.error(f"{SHARED_IS_ABSENT}: {SHARED}")
    options = vars(arguments)
    del options["sections"]
    return names, options


def describe_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.machine())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{processor}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def main():
    names, options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    # As pip does when it installs, which it has done for the peers.
    compileall.compile_dir(ROOT / "src", quiet=1)
    print(describe_machine())
    broken = []
    for name in names:
        title, _, method = SECTIONS[name].__doc__.strip().partition("\n\n")
        print(f"\n## {title.removesuffix('.')}\n\n{method}")
        start = time.perf_counter()
        try:
            with tempfile.TemporaryDirectory(prefix="opscope-benchmark-") as folder:
                SECTIONS[name].measure(Run(Path(folder), **options))
        except Exception:
            traceback.print_exc()
            broken.append(name)
        print(f"\n`{name}` took {time.perf_counter() - start:.0f} s.")
    print(f"\nTargets met: {sum(Table.verdicts)} of {len(Table.verdicts)}.")
    if broken:
        sys.exit(f"Could not be measured: {', '.join(broken)}")


main()
