"""Records what the C compiler makes of NVIDIA's headers, for the layout test of `crates/abi`.

Usage: record_layout.py INCLUDE_FOLDER
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from pathlib import Path

from generate import identifier
from header import UNNAMED_MEMBER, Api, Record, compiler

OUTPUT = Path(__file__).resolve().parents[2] / "crates/abi/tests/abi/layout.txt"


def measure(record: Record) -> str:
    """C statements that print the record's size and alignment, then the offset and size of each field."""
    named = [step for step in record.path if step != UNNAMED_MEMBER]

    def offset(*path: str) -> str:
        return f"__builtin_offsetof({record.owner}, {'.'.join(path)})" if path else "0ul"

    def value(*path: str) -> str:
        return ".".join([f"(*({record.owner} *)0)", *path])

    # C cannot name an unnamed union, so its members are measured as fields of the struct around it.
    if record.path[-1:] == (UNNAMED_MEMBER,):
        rust_name, prefix, start = record.name.removesuffix(f"_{UNNAMED_MEMBER}"), f"{UNNAMED_MEMBER}.", offset(*named)
        lines = [f'printf("{rust_name}:");']
    else:
        prefix, start, whole = "", offset(*named), value(*named)
        lines = [f'printf("{record.name} size %zu align %zu:", sizeof({whole}), __alignof__(__typeof__({whole})));']
    for name in record.fields:
        if name != UNNAMED_MEMBER:
            place = f"{offset(*named, name)} - {start}, sizeof({value(*named, name)})"
            lines.append(f'printf(" {prefix}{identifier(name)} @ %zu + %zu,", {place});')
    return "\n".join([*lines, 'puts(";");'])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="the folder that holds cuda.h")
    include = parser.parse_args().include
    body = "\n".join(measure(record) for record in Api(include).records.values())
    with compiler(include) as (command, source), tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "measure")
        source += f"int printf(const char *, ...); int puts(const char *);\nint main(void) {{\n{body}\n}}\n"
        subprocess.run([*command, "-", "-o", program], input=source, text=True, check=True)
        rows = subprocess.check_output([program], text=True).replace(",;", ";")
    OUTPUT.write_text(
        f"// Recorded by tools/abi/record_layout.py. A field is `name @ offset + size`.\nlayout! {{\n{rows}}}\n"
    )


if __name__ == "__main__":
    main()
