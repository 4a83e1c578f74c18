"""Reads the facts of one release of the runtime API: what its library exports, and what its headers declare."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

from header import PER_THREAD, PRIMITIVES, STAND_INS, Node
from pycparser import c_ast, c_parser  # type: ignore[import-untyped,unused-ignore]

HEADERS = ["vdpau.h", "cuda_runtime_api.h", "cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h"]

# The compiler's package has these two headers.
DECORATIONS = "__host__ __device__ __device_builtin__ __cudart_builtin__ __inline__ CUDARTAPI CUDARTAPI_CDECL"
COMPILER_HEADERS = {
    "crt/host_defines.h": "".join(f"#define {name}\n" for name in DECORATIONS.split())
    + "#define __align__(n)\n#define __builtin_align__(n)\n#define __attribute__(a)",
    "crt/host_config.h": "",
    "limits.h": "",
    "stddef.h": "#include <stdlib.h>",
    "vdpau/vdpau.h": "",
}

# What only generated code calls, what no header in the runtime's package has, and the launches of CUDA 10.0 and before.
UNDECLARED = """
typedef struct image *image;
image __cudaRegisterFatBinary(const void *wrapper);
void __cudaRegisterFatBinaryEnd(image image);
void __cudaUnregisterFatBinary(image image);
void __cudaRegisterFunction(image image, const void *stub, const char *address, const char *name);
void __cudaRegisterVar(image image, const void *variable, const char *address, const char *name);
void __cudaRegisterManagedVar(image image, const void *pointer, const char *address, const char *name);
void __cudaRegisterTexture(image image, const struct textureReference *texref, const char *name, const char *inSource,
    int dimensions, int normalized);
void __cudaRegisterSurface(image image, const struct surfaceReference *surfref, const char *name, const char *inSource);
void __cudaRegisterHostVar(void);
void __cudaRegisterUnifiedTable(void);
_Bool __cudaInitModule(image image);
cudaError_t __cudaPushCallConfiguration(dim3 gridDim, dim3 blockDim, size_t sharedMem, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *gridDim, dim3 *blockDim, size_t *sharedMem, cudaStream_t *stream);
cudaError_t __cudaGetKernel(const void **kernel, const void *stub);
cudaError_t __cudaLaunchKernel(const void *kernel, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
    cudaStream_t stream);
cudaError_t cudaProfilerInitialize(const char *configFile, const char *outputFile, unsigned outputMode);
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);
cudaError_t cudaConfigureCall(dim3 gridDim, dim3 blockDim, size_t sharedMem, cudaStream_t stream);
cudaError_t cudaSetupArgument(const void *arg, size_t size, size_t offset);
cudaError_t cudaLaunch(const void *func);
cudaError_t cudaSubgridCreate(void), cudaSubgridWorkerGridCreate(void), cudaSubgridWorksetCreate(void);
"""

# A function's parameters as names and C types, and then its result's type.
Signature = tuple[tuple[tuple[str, str], ...], str]


class Release:
    """A folder such as `12.4`, with the library in `lib`, and the headers in `include` if they can be had."""

    def __init__(self, folder: Path) -> None:
        major, minor = map(int, folder.name.split("."))
        self.version = major * 1000 + minor * 10
        library = min(folder.glob("lib/libcudart.so.*"))
        self.soname = library.name
        listing = subprocess.check_output(["nm", "-D", library], text=True)
        self.symbols = set(re.findall(r" T (_*cuda\w+)", listing)) - {"__cudaGetProcAddress"}
        self.signatures: dict[str, Signature] = {}
        self.sizes: dict[str, int] = {}
        self._aliases: dict[str, str] = {}
        self._structs: dict[str, str] = {}
        if (folder / "include").exists():
            self._read_headers(folder / "include")

    @property
    def functions(self) -> set[str]:
        return {PER_THREAD.sub("", symbol) for symbol in self.symbols}

    def _read_headers(self, include: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (STAND_INS | COMPILER_HEADERS).items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_text(f"#pragma once\n{text}\n")
            command = ["cc", "-w", "-D__CUDA_API_VERSION_INTERNAL", "-D__CUDA_DEVICE_RUNTIME_API_H__", "-xc", "-"]
            command += [f"-I{folder}", f"-I{include}"]
            source = "".join(f"#include <{name}>\n" for name in ["stdint.h", *HEADERS]) + UNDECLARED
            text = subprocess.check_output([*command, "-E", "-P"], input=source, text=True)
            for node in c_parser.CParser().parse(text).ext:
                self._declare(node)
            prints = "".join(f'printf("%zu ", sizeof({spelling}));' for spelling in self._structs.values())
            source += f"int printf(const char *, ...);\nint main(void) {{ {prints} }}"
            subprocess.run([*command, "-o", f"{folder}/sizes"], input=source, text=True, check=True)
            sizes = subprocess.check_output([f"{folder}/sizes"]).split()
        self.sizes = dict(zip(self._structs, map(int, sizes), strict=True))

    def _declare(self, node: Node) -> None:
        match node:
            case c_ast.Decl(type=c_ast.FuncDecl() as function):
                parameters = [each for each in function.args.params if each.name] if function.args else []
                named = tuple((each.name, self._type(each.type)) for each in parameters)
                self.signatures[node.name] = (named, self._type(function.type))
            case c_ast.Decl(type=c_ast.Struct(decls=[_, *_]) | c_ast.Union(decls=[_, *_]) as record):
                self._structs[record.name] = f"{type(record).__name__.lower()} {record.name}"
            case c_ast.Typedef(type=c_ast.TypeDecl(type=c_ast.Struct() | c_ast.Union() as record)) if record.decls:
                self._structs[node.name] = node.name
                self._aliases[record.name] = node.name
            case c_ast.Typedef(type=c_ast.TypeDecl(type=c_ast.Struct() as record)) if record.name in self._structs:
                self._aliases[node.name] = record.name

    def _type(self, node: Node) -> str:
        """A type with Rust's pointers and primitives, and C's other names."""
        match node:
            case c_ast.PtrDecl() | c_ast.ArrayDecl():
                return f"*{'const' if 'const' in node.type.quals else 'mut'} {self._type(node.type)}"
            case c_ast.TypeDecl(type=c_ast.Struct() | c_ast.Union() | c_ast.Enum() as tagged):
                name = tagged.name
            case _:
                name = " ".join(node.type.names)
        return (PRIMITIVES | {"_Bool": "bool", "double": "f64"}).get(name, self._aliases.get(name, name))
