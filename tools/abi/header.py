"""Reads the facts of the driver API (names, types, values, versions) from NVIDIA's headers."""

from __future__ import annotations

import operator
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pycparser import c_ast, c_parser  # type: ignore[import-untyped,unused-ignore]

Node = Any

HEADERS = ["cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"]
TYPEDEF_HEADERS = [f"cuda{part}Typedefs.h" for part in ("", "GL", "EGL", "VDPAU", "Profiler")]

# The few foreign types that the headers name, so that no graphics SDK has to be installed.
STAND_INS = {
    "stdlib.h": "typedef unsigned long size_t;",
    "stdint.h": "typedef unsigned uint32_t; typedef unsigned long uint64_t;",
    "GL/gl.h": "typedef unsigned GLuint; typedef unsigned GLenum;",
    "EGL/egl.h": "typedef int EGLint;",
    "EGL/eglext.h": "typedef void *EGLImageKHR; typedef void *EGLStreamKHR; typedef void *EGLSyncKHR;",
    "vdpau.h": "typedef unsigned VdpDevice; typedef unsigned VdpVideoSurface;"
    "typedef unsigned VdpOutputSurface; typedef void VdpGetProcAddress;",
}

# The profiler's header is not in the runtime's package.
PROFILER = """
typedef enum { CU_OUT_KEY_VALUE_PAIR, CU_OUT_CSV } CUoutput_mode;
CUresult cuProfilerInitialize(const char *configFile, const char *outputFile, CUoutput_mode outputMode);
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
"""

PRIMITIVES = {
    "void": "c_void", "char": "c_char", "unsigned char": "u8", "unsigned short": "u16", "int": "i32",
    "unsigned": "u32", "unsigned int": "u32", "long long": "i64", "unsigned long long": "u64", "float": "f32",
    "size_t": "usize", "cuuint32_t": "u32", "cuuint64_t": "u64", "uint32_t": "u32", "uint64_t": "u64",
    "GLuint": "u32", "GLenum": "u32", "EGLint": "i32", "EGLImageKHR": "*mut c_void",
    "EGLStreamKHR": "*mut c_void", "EGLSyncKHR": "*mut c_void", "VdpDevice": "u32", "VdpVideoSurface": "u32",
    "VdpOutputSurface": "u32", "VdpGetProcAddress": "c_void",
}  # fmt: skip

OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "<<": operator.lshift,
    "|": operator.or_,
}

# Rust has no unnamed members, so each unnamed union becomes a field of this name.
UNNAMED_MEMBER = "u"

PER_THREAD = re.compile(r"_pt(ds|sz)$")


@dataclass
class Record:
    """A struct or a union. `owner` and `path` say how C reaches one that has no name of its own."""

    name: str
    is_union: bool
    owner: str
    path: tuple[str, ...]
    fields: dict[str, str] = field(default_factory=dict)
    alignment: int | None = None


@dataclass
class Function:
    symbol: str
    parameters: dict[str, str]
    since: int = 0

    @property
    def legacy_form(self) -> str:
        return PER_THREAD.sub("", self.symbol)

    @property
    def base(self) -> str:
        return re.sub(r"_v\d$", "", self.legacy_form)


@contextmanager
def compiler(include: Path) -> Iterator[tuple[list[str], str]]:
    """A compiler's command line, and the start of a source file that declares the whole API."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in STAND_INS.items():
            path = Path(folder, name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"#pragma once\n{text}\n")
        source = "".join(f"#include <{name}>\n" for name in ["vdpau.h", *HEADERS]) + PROFILER
        yield ["cc", "-D__CUDA_API_VERSION_INTERNAL", f"-I{folder}", f"-I{include}", "-xc"], source


class Api:
    """Everything that the headers declare, with types spelled as in Rust."""

    def __init__(self, include: Path) -> None:
        self.handles: list[str] = []
        self.aliases: dict[str, str] = {}
        self.enums: dict[str, dict[str, int]] = {}
        self.records: dict[str, Record] = {}
        self.functions: dict[str, Function] = {}
        self.values: dict[str, int] = {}
        self._tags: dict[str, str] = {}
        with compiler(include) as (command, source):
            text = subprocess.check_output([*command, "-E", "-P", "-"], input=source, text=True)
        for node in c_parser.CParser().parse(text).ext:
            if isinstance(node, c_ast.Typedef):
                self._typedef(node)
            elif isinstance(node.type, c_ast.FuncDecl):
                self.functions[node.name] = Function(node.name, self._parameters(node.type))
        self.defines = dict(re.findall(r"^#define (CU\w+) +(\S+)", (include / "cuda.h").read_text(), re.MULTILINE))
        self._date_functions(include)

    def _typedef(self, node: Node) -> None:
        name, inner = node.name, node.type.type
        if name in PRIMITIVES:
            return
        if isinstance(inner, c_ast.Enum):
            self.enums[name] = self._enumerators(inner)
        elif isinstance(inner, c_ast.Struct | c_ast.Union) and inner.decls:
            self._record(inner, name, name, ())
        elif isinstance(node.type, c_ast.PtrDecl) and isinstance(inner.type, c_ast.Struct):
            self.handles.append(name)
        else:
            self.aliases[name] = self._type(node.type)

    def _enumerators(self, node: Node) -> dict[str, int]:
        members, value = {}, -1
        for member in node.values.enumerators:
            value = self._evaluate(member.value) if member.value else value + 1
            members[member.name] = self.values[member.name] = value
        return members

    def _evaluate(self, node: Node) -> int:
        match node:
            case c_ast.Constant():
                return int(node.value.rstrip("uUlL"), 0)
            case c_ast.ID():
                return self.values[node.name]
            case c_ast.BinaryOp():
                return OPERATORS[node.op](self._evaluate(node.left), self._evaluate(node.right))
            case c_ast.UnaryOp(op="-"):
                return -self._evaluate(node.expr)
            case c_ast.UnaryOp(op="sizeof"):
                # Only pointers and enums are measured, and the layout test would catch anything else.
                return 8 if isinstance(node.expr.type, c_ast.PtrDecl) else 4
        raise ValueError(f"cannot evaluate {node}")

    def _record(self, node: Node, name: str, owner: str, path: tuple[str, ...]) -> str:
        record = self.records[name] = Record(name, isinstance(node, c_ast.Union), owner, path)
        if node.name:
            self._tags[node.name] = name
        for member in node.decls:
            member_name = member.name or UNNAMED_MEMBER
            inner = member.type.type if isinstance(member.type, c_ast.TypeDecl) else member.type
            if isinstance(inner, c_ast.Struct | c_ast.Union) and inner.decls:
                spelled = self._record(inner, f"{name}_{member_name}", owner, (*path, member_name))
            else:
                spelled = self._type(member.type)
            record.fields[member_name] = spelled
            if member.align:
                record.alignment = self._evaluate(member.align[0].alignment)
        return name

    def _parameters(self, node: Node) -> dict[str, str]:
        return {each.name: self._type(each.type) for each in node.args.params if each.name}

    def _type(self, node: Node) -> str:
        match node:
            case c_ast.PtrDecl(type=c_ast.FuncDecl() as function):
                parameters = ", ".join(f"{name}: {kind}" for name, kind in self._parameters(function).items())
                result = f" -> {self._type(function.type)}".removesuffix(" -> c_void")
                return f'Option<unsafe extern "C" fn({parameters}){result}>'
            case c_ast.PtrDecl():
                return f"*{'const' if 'const' in node.type.quals else 'mut'} {self._type(node.type)}"
            case c_ast.ArrayDecl():
                return f"[{self._type(node.type)}; {self._evaluate(node.dim)}]"
            case c_ast.TypeDecl(type=c_ast.Struct() as tagged):
                return self._tags[tagged.name]
        name = " ".join(node.type.names)
        return PRIMITIVES.get(name, name)

    def _date_functions(self, include: Path) -> None:
        """Pairs the forms of each function, oldest first, with the versions in the names of its pointer types."""
        text = "".join((include / name).read_text() for name in TYPEDEF_HEADERS)
        versions: dict[tuple[str, bool], set[int]] = defaultdict(set)
        for base, version, suffix in re.findall(r"\*PFN_(\w+?)_v(\d{4,})(_pt..)?\)", text):
            versions[base, bool(suffix)].add(int(version))
        forms: dict[tuple[str, bool], list[Function]] = defaultdict(list)
        for function in sorted(self.functions.values(), key=lambda function: function.legacy_form):
            forms[function.base, function.symbol != function.legacy_form].append(function)
        for key, functions in forms.items():
            for function, version in zip(functions, sorted(versions[key]), strict=True):
                function.since = version
