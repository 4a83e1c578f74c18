"""Writes the types and the function table of `crates/abi` from NVIDIA's headers.

Usage: generate.py INCLUDE_FOLDER
"""

from __future__ import annotations

import argparse
import re
from collections import defaultdict
from pathlib import Path

from header import Api, Function, Record

SOURCE = Path(__file__).resolve().parents[2] / "crates/abi/src"
BANNER = "// Written by tools/abi/generate.py. Do not edit.\n"

# A name belongs to the first topic whose pattern it matches, ignoring case and underscores.
TOPICS = {
    "result": "^curesult$",
    "interop": "^cu(da)?(gl|egl|vdpau|graphics|ext[es])|external|eglsync|nvscisync",
    "graph": "graph|nodeparams|userobject|capture|kernelnode",
    "texture": "tex(ref|obj|ture)|surf|^cutrs|resource(desc|view|type$)(?<!devresourcedesc)(?<!devresourcetype)"
    "|addressmode|filtermode",
    "copy": "memcpy|memset|offset3d|extent3d|decompress",
    "array": "array|tensormap",
    "pool": "pool|mem(alloc|free)async",
    "launch": "launch|^cufunc|occupancy|cuparam|cluster|hostfn|accessp(ol|ro)|shared(config|carve)|synchronizationpol",
    "stream": "^cu(stream|event|ipc.*event)|^clevent",
    "module": "module|librar|link(?!util)|jit|kernel|compute.*target",
    "context": "ctx|context|limit|affinity|cig|devresource|devsm",
    "memory": "^cu(da)?(mem|ipc|pointer|multicast)",
    "device": "dev|uuid|computemode|atomic|gpudirect|async",
    "system": "",
}

# Pointer fields whose setter takes a slice, and the field that receives its length.
COUNTED = {
    "accessDescs": "accessDescCount",
    "attrs": "numAttrs",
    "execAffinityParams": "numExecAffinityParams",
    "extSemArray": "numExtSems",
    "gpuPairs": "gpuPairsCount",
    "paramArray": "count",
}
UNCOUNTED = {"kernelParams", "extra", "paramsArray"}
HOST_MEMORY = {"srcHost", "dstHost"}
SINGLE = {"cigParams"}
BORROWED = COUNTED.keys() | UNCOUNTED | HOST_MEMORY | SINGLE


def topic(name: str) -> str:
    plain = name.replace("_", "").lower()
    return next(topic for topic, pattern in TOPICS.items() if re.search(pattern, plain))


def identifier(name: str) -> str:
    return f"r#{name}" if name in ("type", "fn", "mod", "in", "ref") else name


class Writer:
    def __init__(self, api: Api) -> None:
        self.api = api

    def borrows(self, name: str) -> bool:
        if name in self.api.aliases:
            return self.borrows(self.api.aliases[name])
        record = self.api.records.get(name)
        return record is not None and any(key in BORROWED or self.borrows(kind) for key, kind in record.fields.items())

    def spell(self, kind: str, lifetime: str = "'a") -> str:
        return re.sub(r"\w+", lambda word: f"{word[0]}<{lifetime}>" if self.borrows(word[0]) else word[0], kind)

    def enum(self, name: str, members: dict[str, int]) -> str:
        integer = "i32" if min(members.values()) < 0 else "u32"
        rows = "".join(f"    {member} = {value},\n" for member, value in members.items())
        return f"c_enum! {{ {name}({integer}):\n{rows}}}\n"

    def record(self, record: Record) -> str:
        name = self.spell(record.name)
        fields = {identifier(key): self.spell(kind) for key, kind in record.fields.items()}
        borrowed = {key: kind for key, kind in fields.items() if key in BORROWED}
        counts = {COUNTED[key] for key in borrowed if key in COUNTED}
        rows = ""
        for key, kind in fields.items():
            unset = key in borrowed or key in counts or re.fullmatch(r"(_internal_)?(reserved|pad(ding)?)\d?", key)
            rows += f"    {key}: {kind}{'' if unset else ' = set'},\n"
        if borrowed:
            rows += "    _borrow: PhantomData<&'a ()>,\n"
        alignment = f"#[repr(align({record.alignment}))] " if record.alignment else ""
        text = f"c_record! {{ {alignment}{'union' if record.is_union else 'struct'} {name}:\n{rows}}}\n"
        for key, kind in borrowed.items():
            pointer, target = kind.split(" ", 1)
            reference, conversion = ("&'a mut", "from_mut") if pointer == "*mut" else ("&'a", "from_ref")
            setter, shape = (f"{key}<T>", "[T]") if key in HOST_MEMORY else (key, f"[{target}]")
            argument = f"{reference} {target if key in SINGLE else shape}"
            count = f", {COUNTED[key]}" if key in COUNTED else ""
            text += f"borrowing_setter! {{ {record.name}, {setter}: {argument} => {conversion}{count} }}\n"
        return text

    def define(self, name: str, value: str) -> str | None:
        if cast := re.fullmatch(r"\(\((\w+\*?)\)(\S+)\)", value):
            kind, number = cast.groups()
            number = self.api.defines.get(number) or number
            if kind == "void*":
                return f"{name}: *mut c_void = std::ptr::without_provenance_mut({number})"
            return f"{name}: {kind} = " + (f"{kind}({number})" if kind in self.api.handles else number)
        if value in self.api.values:
            kind = next(enum for enum, members in self.api.enums.items() if value in members)
            return f"{name}: {kind} = {value}"
        if re.fullmatch(r"-?\d\w*", value):
            return f"{name}: {'i32' if value[0] == '-' else 'u32'} = {value}"
        return None

    def types(self) -> dict[str, list[str]]:
        api = self.api
        items: dict[str, list[str]] = defaultdict(list)
        for name in api.handles:
            items[topic(name)].append(f"c_handle! {{ {name} }}\n")
        for name, kind in api.aliases.items():
            items[topic(name)].append(f"c_alias! {{ {self.spell(name)} = {self.spell(kind)} }}\n")
        for name, value in api.defines.items():
            if constant := self.define(name, value):
                items[topic(name)].append(f"c_define! {{ {constant} }}\n")
        for name, members in api.enums.items():
            items[topic(name)].append("\n" + self.enum(name, members))
        for record in api.records.values():
            items[topic(record.owner)].append("\n" + self.record(record))
        return items

    def row(self, function: Function) -> str:
        parameters = ", ".join(
            identifier(name) + ": " + self.spell(kind, "'_") for name, kind in function.parameters.items()
        )
        twin = f" per_thread_of {function.legacy_form}" if function.legacy_form != function.symbol else ""
        origin = f"{function.base} in {topic(function.base)} since {function.since}"
        return f"        {function.symbol}({parameters}) = {origin}{twin};\n"

    def functions(self) -> dict[str, list[str]]:
        rows: dict[str, list[str]] = defaultdict(list)
        for symbol in sorted(self.api.functions):
            function = self.api.functions[symbol]
            rows[topic(function.base)].append(self.row(function))
        return dict(sorted(rows.items()))


def write_folder(name: str, files: dict[str, str]) -> None:
    folder = SOURCE / name
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("*.rs"):
        stale.unlink()
    for stem, text in files.items():
        (folder / f"{stem}.rs").write_text(f"{BANNER}\n{text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="the folder that holds cuda.h")
    writer = Writer(Api(parser.parse_args().include))

    types = {}
    for name, items in sorted(writer.types().items()):
        text = "".join(items).lstrip()
        used = re.findall(r"\b(?:CU[a-z]\w+|c_void|c_char)", text)
        self_contained = all(word.startswith("CU") and topic(word) == name for word in used)
        types[name] = text if self_contained else f"use crate::*;\n\n{text}"
    index = "".join(f"mod {name};\n" for name in types) + "\n" + "".join(f"pub use {name}::*;\n" for name in types)
    write_folder("types", types | {"mod": index})

    # Each topic's macro appends its rows and hands on to the next, so that the callback sees one table.
    rows = writer.functions()
    steps = [f"__{name}_functions" for name in rows] + ["__deliver_functions"]
    tables = {
        name: f"#[doc(hidden)]\n#[macro_export]\nmacro_rules! {step} {{\n"
        f"    ($($rows:tt)*) => {{ $crate::{following}! {{ $($rows)*\n{''.join(rows[name])}    }} }};\n}}\n"
        for name, step, following in zip(rows, steps, steps[1:], strict=False)
    }
    write_folder("functions", tables | {"mod": "".join(f"mod {name};\n" for name in tables)})


if __name__ == "__main__":
    main()
