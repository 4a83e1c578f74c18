#!/usr/bin/env python3
"""Writes crates/libraries/tables: the name and the signature of every function of each CUDA library.

    libraries.py --runtime CUDA/include CUDA13 CUDA12

Each folder holds one toolkit's headers for the libraries, and may hold the libraries too, at any depth.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

TABLES = Path(__file__).resolve().parents[2] / "crates/libraries/tables"

CUPTI = "activity callbacks events metrics pcsampling pmsampling profiler_host profiler_target range_profiler result"

# For each library: how its functions' names begin, and groups of headers that can be included together.
LIBRARIES = {
    "cublas": ("cublas(?!Lt)", ["cublas_v2 cublasXt", "cublas"]),
    "cublasLt": ("cublasLt", ["cublasLt"]),
    "cudnn": ("cudnn", ["cudnn"]),
    "cufft": ("cufft", ["cufftXt"]),
    "cupti": ("cupti", [" ".join(f"cupti_{part}" for part in f"{CUPTI} sass_metrics target version".split())]),
    "curand": ("curand", ["curand"]),
    "cusolver": ("cusolver", ["cusolverDn cusolverRf cusolverSp cusolverSp_LOWLEVEL_PREVIEW"]),
    "cusparse": ("cusparse", ["cusparse"]),
    "nccl": ("nccl", ["nccl"]),
    "nvidia-ml": ("nvml", ["nvml"]),
}

# The compiler says what each type is, so that no typedef has to be followed here.
CLASSIFIER = r"""
#include <cstdio>
#include <string>
#include <type_traits>
struct __half; struct float2; struct double2;
template <class Declared> std::string kind(bool is_target = false) {
    using T = std::remove_cv_t<Declared>;
    if constexpr (std::is_pointer_v<T>) return "*" + kind<std::remove_pointer_t<T>>(true);
    else if constexpr (std::is_same_v<T, __half>) return "f16";
    else if constexpr (std::is_same_v<T, float2>) return "c32";
    else if constexpr (std::is_same_v<T, double2>) return "c64";
    else if constexpr (std::is_enum_v<T>) return is_target ? "i32" : "enum";
    else if constexpr (std::is_arithmetic_v<T>)
        return (std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "i" : "u") + std::to_string(8 * sizeof(T));
    else return is_target ? "" : std::is_void_v<T> ? "void" : "struct";
}
template <class> struct Signature;
template <class R, class... P> struct Signature<R (*)(P...)> {
    static void print() {
        for (auto &word : {kind<R>(), kind<P>()...}) printf("%s ", word.c_str());
        puts("");
    }
};
"""
PRELUDE = "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <cstddef>\n#include <cstdint>\n"


def run(*command: str | Path, source: str = "") -> str:
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def parameter_names(declared: str) -> list[str]:
    if declared.strip() in ("", "void"):
        return []
    return [re.findall(r"\w+", re.split(r"[\[=]", part)[0])[-1] for part in declared.split(",")]


def declarations(headers: list[Path], prefix: str, runtime: Path) -> dict[str, str]:
    """A row for each function that `headers` declare without a body."""
    compiler = ["g++", "-std=c++17", "-w", "-xc++", f"-I{headers[0].parent}", f"-I{runtime}", "-"]
    includes = PRELUDE + "".join(f'#include "{header}"\n' for header in headers)
    text = run(*compiler, "-E", "-P", source=includes)
    found = re.findall(rf"(\w+|\))[\s*]+({prefix}\w+)\s*\(([^()]*)\)\s*;", text)
    defined = set(re.findall(rf"({prefix}\w+)\s*\([^()]*\)\s*{{", text))
    functions = {name: names for before, name, names in found if before != "return"}
    # A function with a body is no export, unless it is a C++ overload of one.
    overloaded = defined & functions.keys()
    lines = []
    for name, declared in functions.items():
        kind = f"decltype(&{name})"
        if name in overloaded:
            kind = f"cublasStatus_t (*)({declared})"
        lines.append(f"#undef {name}\nSignature<{kind}>::print();")
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "classify")
        run(*compiler, "-o", program, source="\n".join([includes, CLASSIFIER, "int main() {", *lines, "}"]))
        signatures = [line.split() for line in run(program).splitlines()]
    rows = {}
    for (name, declared), (result, *kinds) in zip(functions.items(), signatures, strict=True):
        parameters = [f"{word}:{kind}" for word, kind in zip(parameter_names(declared), kinds, strict=True)]
        rows[name] = " ".join([name if result == "enum" else f"{name}:{result}", *parameters])
    return rows


def imports(toolkits: list[Path], library: str) -> set[str]:
    """What NVIDIA's other libraries import from this one. They cannot load beside a stand-in that lacks any."""
    files = [file for toolkit in toolkits for file in toolkit.rglob("lib*.so.*")]
    listed = run("nm", "-D", "--undefined-only", *files) if files else ""
    return set(re.findall(rf"(\w+)@lib{library}\.so", listed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runtime", type=Path, required=True, help="the folder of cuda_runtime.h")
    parser.add_argument("toolkits", type=Path, nargs="+", help="newest first")
    parser.add_argument("--only", action="append", choices=LIBRARIES, help="write only this library's table")
    options = parser.parse_args()
    for library in options.only or LIBRARIES:
        prefix, groups = LIBRARIES[library]
        rows: dict[str, str] = {}
        for toolkit in options.toolkits:
            for group in groups:
                if headers := [path for name in group.split() for path in toolkit.rglob(f"{name}.h")]:
                    rows = declarations(headers, prefix, options.runtime.resolve()) | rows
        rows = {name: f"{name}:undeclared" for name in imports(options.toolkits, library)} | rows
        lines = ["# Written by tools/abi/libraries.py. Do not edit.", *(rows[name] for name in sorted(rows))]
        (TABLES / f"{library}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
