"""Runs the examples of one Markdown page on two ranks, against an installed copy of Seam.

Usage: run.py PAGE, with the environment that CMakeLists.txt sets.

| Fence                | What happens                                                             |
|----------------------|--------------------------------------------------------------------------|
| c, fortran           | A program runs as it is, and a fragment in scene.c or scene.f90, which   |
|                      | declare the names that fragments may use. Every Seam call must succeed.  |
|                      | One that names a GPU is only compiled, and a KERNEL is skipped.          |
| python               | The page's blocks run as one script.                                     |
| cmake                | Builds the target `solver` from the page's program, and runs it.         |
| sh run               | Runs in a folder where P and ~/.local are the installed copy.            |
| sh                   | Only parsed: these install packages, or need many ranks or users' files. |
| LANGUAGE skip        | Reported as skipped.                                                     |
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
FENCE = re.compile(r"^ *```(\w*) *(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PROSE = {"", "text", "json"}


class Block(NamedTuple):
    language: str
    mark: str
    code: str
    line: int

    def is_program(self) -> bool:
        return bool(re.search(r"^(int main\(|program )", self.code, re.MULTILINE))


def shell(script: str) -> None:
    if subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=False).returncode:
        sys.exit(f"failed: {script}")


def build_and_run(compiler: str, package: str, name: str, code: str) -> None:
    Path(name).write_text(code)
    shell(f"{compiler} {name} $(pkg-config --cflags --libs {package}) -o example")
    shell("mpiexec -n 2 ./example")


def run_c(page: Path, blocks: list[Block]) -> None:
    compiler = "cc -std=c11 -Wall -Werror -Wno-unused"
    header = (SOURCE / "include/seam.h").read_text()
    calls = re.findall(r"^SEAM_API seam_status (\w+)", header, re.MULTILINE)
    text = "".join(f"#define {c}(...) succeeded({c}(__VA_ARGS__), __LINE__)\n" for c in calls)
    text += "void examples(void) {\n"
    for block in blocks:
        if block.is_program():
            build_and_run(compiler, "seam", "program.c", block.code)
        else:
            reached = int(not re.search(r"device=(cuda|hip|metal)", block.code))
            text += f"set_scene();\nif ({reached}) {{\n"
            text += f'#line {block.line} "{page}"\n{block.code}}}\n'
    scene = (HERE / "scene.c").read_text()
    build_and_run(compiler, "seam", "scene.c", f"{scene}{text}}}\n")


def run_fortran(blocks: list[Block]) -> None:
    for block in blocks:
        if block.is_program():
            build_and_run("mpifort", "seam-fortran", "program.f90", block.code)
    fragments = "".join(f"block\n{b.code}end block\n" for b in blocks if not b.is_program())
    scene = (HERE / "scene.f90").read_text().replace("! The fragments go here.\n", fragments)
    build_and_run("mpifort -fcheck=all", "seam-fortran", "scene.f90", scene)


def run_python(blocks: list[Block]) -> None:
    script = ""
    for block in blocks:  # at the page's line numbers
        script += "\n" * (block.line - 1 - script.count("\n")) + block.code
    Path("page.py").write_text(script)
    shell('mpiexec -n 2 "$PYTHON" -W error::ResourceWarning -m mpi4py page.py')


def run_cmake(block: Block) -> None:
    language, source = ("Fortran", "solver.f90") if "Fortran" in block.code else ("C", "solver.c")
    Path("CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(Solver {language})\n"
        f"add_executable(solver {source})\n{block.code}"
    )
    folder = f"build{block.line}"
    shell(f'"$CMAKE" -S . -B {folder} -DCMAKE_PREFIX_PATH="$PWD/P"; "$CMAKE" --build {folder}')
    shell(f"mpiexec -n 2 {folder}/solver")


def set_up(work: Path, blocks: list[Block]) -> None:
    os.chdir(work)
    shell('"$CMAKE" --install "$BUILD" --prefix "$PWD/P" >/dev/null')
    Path(".local").symlink_to("P")
    Path("examples").symlink_to(SOURCE / "examples")
    Path("solver.c").symlink_to(SOURCE / "examples/first.c")
    for block in blocks:
        if block.language == "fortran" and block.is_program():
            Path("solver.f90").write_text(block.code)
    # Whichever MPI comes first on PATH, the examples get the one that Seam was built with.
    for name, variable in ("mpiexec", "MPIEXEC"), ("mpirun", "MPIEXEC"), ("mpifort", "MPIFORT"):
        wrapper = Path("P/bin", name)
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(os.environ[variable])} "$@"\n')
        wrapper.chmod(0o755)
    os.environ["PATH"] = f"{work}/P/bin:{os.environ['PATH']}"
    os.environ["PKG_CONFIG_PATH"] = f"{work}/P/lib/pkgconfig"


def reason_to_skip(block: Block) -> str | None:
    if block.mark == "skip":
        return "the page says so"
    if block.code.startswith("KERNEL"):
        return "it is for a device's compiler"
    if block.language == "python" and not os.environ["PYTHON"]:
        return "SEAM_PYTHON is off"
    if (
        re.search("fortran", block.language + block.code, re.IGNORECASE)
        and not os.environ["MPIFORT"]
    ):
        return "the Fortran module is not built"
    return None


def main(page: Path) -> None:
    text, blocks = page.read_text(), []
    for match in FENCE.finditer(text):
        block = Block(match[1], match[2], match[3], text.count("\n", 0, match.start(3)) + 1)
        if reason := reason_to_skip(block):
            print(f"{page}:{block.line}: skipped, as {reason}")
        elif block.language not in PROSE:
            blocks.append(block)

    def written_in(language: str) -> list[Block]:
        return [block for block in blocks if block.language == language]

    with tempfile.TemporaryDirectory() as work:
        set_up(Path(work), blocks)
        for block in blocks:
            if block.language == "cmake":
                run_cmake(block)
            elif block.language == "sh" and block.mark == "run":
                shell(f'HOME="$PWD"\n{block.code}')
            elif block.language == "sh":
                shell(f"bash -n -c {shlex.quote(block.code)}")
            elif block.language not in ("c", "fortran", "python"):
                sys.exit(f"{page}:{block.line}: there is no way to run {block.language}")
        if fragments := written_in("c"):
            run_c(page, fragments)
        if fragments := written_in("fortran"):
            run_fortran(fragments)
        if fragments := written_in("python"):
            run_python(fragments)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
