"""Candor's minimal build, as a Conan 2 package."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout
from conan.tools.files import copy

FOLDERS = ["cmake", "core", "layers", "optim", "data", "distribute", "train", "interop", "c_api"]


class Candor(ConanFile):  # type: ignore[misc]
    name = "candor"
    description = "A deep-learning training library that reports mistakes where they were made"
    license = "MIT"
    package_type = "library"
    settings = "os", "arch", "compiler", "build_type"
    # `parts` names optional ones, as in "HDF5,ONNX". Their libraries come from the system.
    options: Any = {"shared": [True, False], "parts": ["ANY"]}
    default_options = {"shared": False, "parts": ""}
    requires = (
        "eigen/[>=3.4 <4]",
        "fmt/[>=9 <12]",
        "nlohmann_json/[>=3.10 <4]",
        "zlib/[>=1.2.11 <2]",
    )

    def _root(self) -> Path:
        return Path(self.recipe_folder).parent.parent

    def set_version(self) -> None:
        project = (self._root() / "CMakeLists.txt").read_text()
        self.version = re.findall(r"project\(candor VERSION (\S+)", project)[0]

    def export_sources(self) -> None:
        for pattern in ["CMakeLists.txt", "LICENSE", *(f"{folder}/*" for folder in FOLDERS)]:
            copy(self, pattern, str(self._root()), self.export_sources_folder)

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["CANDOR_MINIMAL"] = True
        for part in re.findall(r"\w+", str(self.options.parts)):
            toolchain.cache_variables[f"CANDOR_{part.upper()}"] = True
        toolchain.generate()
        CMakeDeps(self).generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        copy(self, "LICENSE", self.source_folder, str(Path(self.package_folder) / "licenses"))

    def package_info(self) -> None:
        # Candor's own package file knows its components and their order.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/candor"]
