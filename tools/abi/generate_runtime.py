"""Writes the table of `crates/cudart` from NVIDIA's libraries and headers.

Usage: generate_runtime.py FOLDER

FOLDER has a folder for each release, such as `12.4`, with `lib` and `include` from PyPI's nvidia-cuda-runtime. Before
11.7 there is only `lib`, from conda-forge's cudatoolkit.
"""

from __future__ import annotations

import argparse
import re
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from generate import SOURCE, identifier
from runtime_header import Release, Signature

TABLE = SOURCE.parents[1] / "cudart/src/table"
BANNER = "// Written by tools/abi/generate_runtime.py. Do not edit.\n"

# The Rust type of each C type whose name does not lead to the driver's type of the same layout.
TYPES = {
    "cudaError_t": "Status", "image": "usize", "dim3": "Dim3", "cudaExtent": "Extent", "cudaMemcpyKind": "CopyKind",
    "cudaPitchedPtr": "PitchedPointer", "cudaMemcpy3DParms": "Copy3D", "cudaMemcpy3DPeerParms": "PeerCopy3D",
    "cudaChannelFormatDesc": "ChannelFormat", "cudaChannelFormatKind": "u32", "cudaDeviceProp": "Properties",
    "cudaResourceDesc": "Resource", "cudaResourceViewDesc": "ResourceView", "cudaTextureDesc": "Sampler",
    "cudaTextureDesc_v2": "SamplerV2", "textureReference": "TextureReference", "surfaceReference": "ChannelFormat",
    "cudaFuncAttributes": "FunctionAttributes", "cudaKernelNodeParams": "KernelNode",
    "cudaLaunchConfig_t": "LaunchConfig", "cudaLaunchParams": "DeviceLaunch",
    "cudaPointerAttributes": "PointerAttributes", "cudaEglFrame": "CUeglFrame",
    "cudaExternalMemoryMipmappedArrayDesc": "ExternalArray",
    "cudaExternalSemaphoreSignalParams_v1": "SignalV1", "cudaExternalSemaphoreWaitParams_v1": "WaitV1",
    "cudaArray_const_t": "CUarray", "cudaMipmappedArray_const_t": "CUmipmappedArray", "CUuuid_st": "CUuuid",
    "*mut cudaGraphicsResource": "CUgraphicsResource", "cudaTextureObject_t": "CUtexObject",
    "cudaSurfaceObject_t": "CUsurfObject", "cudaDeviceAttr": "CUdevice_attribute",
    "cudaDeviceP2PAttr": "CUdevice_P2PAttribute", "cudaFuncAttribute": "CUfunction_attribute",
    "cudaMemoryAdvise": "CUmem_advise", "cudaMemPool_t": "CUmemoryPool", "cudaMemPoolAttr": "CUmemPool_attribute",
    "cudaSharedMemConfig": "CUsharedconfig", "cudaGraphMemAttributeType": "CUgraphMem_attribute",
    "cudaDriverEntryPointQueryResult": "CUdriverProcAddressQueryResult",
    "cudaMemsetParams": "CUDA_MEMSET_NODE_PARAMS", "cudaKernelNodeAttrID": "CUlaunchAttributeID",
    "cudaStreamAttrID": "CUlaunchAttributeID", "cudaKernelNodeAttrValue": "CUlaunchAttributeValue",
    "cudaStreamAttrValue": "CUlaunchAttributeValue", "cudaExecutionContext_t": "CUcontext",
    "cudaExternalSemaphoreSignalNodeParams": "CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'static>",
    "cudaExternalSemaphoreWaitNodeParams": "CUDA_EXT_SEM_WAIT_NODE_PARAMS<'static>", "cudaDevResource": "CUdevResource",
    "cudaDevSmResourceGroupParams": "c_void", "cudaGraphRecaptureCallbackData": "c_void",
}  # fmt: skip

# What differs in the releases that have no headers, by the first release that has it so.
EARLY_SIZES = {
    "Properties": {9020: 680, 10000: 712, 11000: 728},
    "PointerAttributes": {9020: 32, 10000: 40, 11000: 24},
    "Sampler": {9020: 64, 11000: 68, 11060: 72},
}
EARLY_SIGNATURES: dict[tuple[str, int], Signature] = {
    ("cudaStreamBeginCapture", 10000): ((("stream", "cudaStream_t"),), "cudaError_t"),
}


def plain(name: str) -> str:
    return re.sub(r"^cu(da)?|_t$|_", "", name.lower())


DRIVER_TYPES = {
    plain(name): name + ("<'static>" if borrows else "")
    for file in SOURCE.glob("types/*.rs")
    for name, borrows in re.findall(r"^c_(?!define)\w+! \{.*? (CU\w+)(<'a>)?", file.read_text(), re.MULTILINE)
}


def rust(kind: str) -> str:
    if kind in TYPES:
        return TYPES[kind]
    if kind.startswith("*"):
        pointer, target = kind.split(" ", 1)
        return f"{pointer} {rust(target)}"
    return DRIVER_TYPES[plain(kind)] if kind.startswith("cuda") else kind


def types(signature: Signature) -> list[str]:
    return [kind for _, kind in signature[0]]


class Writer:
    def __init__(self, releases: list[Release]) -> None:
        self.releases = releases
        # A release stands for the ones that are missing before it, back to the first with its library's name.
        self.oldest = {release.version: release.version for release in releases}
        for previous, release in zip(releases, releases[1:], strict=False):
            is_first = previous.version // 1000 != release.version // 1000
            self.oldest[release.version] = release.version // 1000 * 1000 if is_first else previous.version + 10

    def signature(self, name: str, release: Release) -> Signature:
        later = (each.signatures.get(name) for each in self.releases if each.version >= release.version)
        parameters, result = EARLY_SIGNATURES.get((name, release.version)) or next(filter(None, later))
        result = "()" if result == "c_void" else rust(result)
        return tuple((identifier(name), rust(kind)) for name, kind in parameters), result

    def span(self, releases: list[Release]) -> str:
        return f"{self.oldest[releases[0].version]}..={releases[-1].version}"

    def functions(self) -> str:
        """A row for each signature of each function, under the name that first had that signature."""
        forms: dict[str, Signature] = {}
        exports: dict[str, dict[tuple[str, str], list[Release]]] = defaultdict(lambda: defaultdict(list))
        for release in self.releases:
            for name in sorted(release.functions):
                signature = self.signature(name, release)
                alike = (form for form in sorted(forms) if re.fullmatch(rf"{name}(_v\d+)?", form))
                fresh = f"{name}_v{release.version // 1000}" if name in forms else name
                form = next((form for form in alike if types(forms[form]) == types(signature)), fresh)
                forms.setdefault(form, signature)
                twins = [name + suffix for suffix in ("_ptsz", "_ptds") if name + suffix in release.symbols]
                exports[form][name, "".join(f" with {twin}" for twin in twins)].append(release)
        rows = ""
        for form, (parameters, result) in sorted(forms.items()):
            names = ", ".join(f"{name} in {self.span(found)}{twin}" for (name, twin), found in exports[form].items())
            rows += f"    {form}({', '.join(f'{name}: {kind}' for name, kind in parameters)}) -> {result} = {names};\n"
        return f"functions! {{\n{rows}}}\n"

    def libraries(self) -> str:
        """A row for each name of the shared library, with the releases that their symbols tell apart."""
        rows = ""
        for soname, group in groupby(self.releases, lambda release: release.soname):
            family = list(group)
            spans = [self.span(list(alike)) for _, alike in groupby(family, lambda release: release.symbols)]
            rows += f'    "{soname}" in {self.span(family)}: {", ".join(spans)};\n'
        return f"libraries! {{\n{rows}}}\n"

    def layouts(self) -> str:
        """A row for each struct that a function takes, with its size from each release on."""
        sizes: dict[str, dict[int, int]] = defaultdict(dict, EARLY_SIZES)
        for release in self.releases:
            used = [release.signatures[name] for name in sorted(release.functions & release.signatures.keys())]
            for name in {kind.split()[-1] for parameters, _ in used for _, kind in parameters} & release.sizes.keys():
                known = sizes[rust(name)]
                if [release.sizes[name]] != list(known.values())[-1:]:
                    known[self.oldest[release.version] if known else 0] = release.sizes[name]
        del sizes["c_void"], sizes["CUeglFrame"]
        rows = "".join(
            f"    {name}: {', '.join(f'{size} since {since}' for since, size in known.items())};\n"
            for name, known in sorted(sizes.items())
        )
        return f"layouts! {{\n{rows.replace(' since 0', '').replace(' since 9020', '')}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    releases = [Release(folder) for folder in parser.parse_args().folder.glob("[0-9]*.[0-9]")]
    writer = Writer(sorted(releases, key=lambda release: release.version))
    TABLE.mkdir(exist_ok=True)
    for table in (writer.functions, writer.libraries, writer.layouts):
        (TABLE / f"{table.__name__}.rs").write_text(BANNER + table())


if __name__ == "__main__":
    main()
