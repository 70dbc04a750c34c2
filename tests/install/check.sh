#!/usr/bin/env bash
# Runs one case: a program outside the checkout builds against Seam and runs on two ranks.
# CMakeLists.txt sets the upper-case variables.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$SOURCE/tests/install/consumer" .
cp "$SOURCE/examples/first.c" consumer/

# Moving the tree proves that nothing in it names the place where it was installed.
"$CMAKE" --install "$BUILD" --prefix "$work/installed" >/dev/null
mv installed moved
prefix=$work/moved
export PKG_CONFIG_PATH=$prefix/$LIBDIR/pkgconfig

fail() {
  echo "$*" >&2
  exit 1
}

skip_without() {
  command -v "$1" >/dev/null && return
  echo "skipped: there is no $1"
  exit 77
}

skip_without_fortran() {
  pkg-config --exists seam-fortran && return
  echo "skipped: the Fortran module is not built"
  exit 77
}

run() {
  "$MPIEXEC" -n 2 "$@" | tee output
  [[ $(grep -o correct output | wc -l) -eq 2 ]] || fail "$1 did not report two correct ranks"
}

build_with_pkg_config() {
  local flags
  read -ra flags <<<"$(pkg-config --cflags --libs "${package-seam}")"
  "$@" -Wall -Wextra -Werror "${flags[@]}" -o program
}

configure() { "$CMAKE" -S consumer -B build -DCMAKE_PREFIX_PATH="$prefix" "$@"; }

run_with_cmake() {
  configure "$@"
  "$CMAKE" --build build --target program --parallel 2
  run build/program
}

case_layout() {
  ls "$prefix/include/seam.h" "$prefix/$LIBDIR/"{libseam.so,pkgconfig/seam.pc}
  "$prefix/bin/seam" info | grep -F "$(pkg-config --modversion seam)"
  nm -D --defined-only --format=posix "$prefix/$LIBDIR/libseam.so" | cut -d' ' -f1 | sort >exported
  grep -o '^SEAM_API [^(]*' "$prefix/include/seam.h" | grep -o '[a-z0-9_]*$' | sort >declared
  diff declared exported || fail "the header (<) and the library's exports (>) differ"
}

case_pkg_config_c() {
  for compiler in cc "$MPICC"; do
    build_with_pkg_config "$compiler" -std=c11 -pedantic consumer/first.c
    run ./program
  done
}

case_pkg_config_cxx() {
  skip_without c++
  build_with_pkg_config c++ -std=c++11 -pedantic consumer/main.cpp
  run ./program
}

case_pkg_config_fortran() {
  skip_without_fortran
  package=seam-fortran build_with_pkg_config "${MPICC/mpicc/mpifort}" consumer/main.f90
  run ./program
}

case_package_c() { run_with_cmake -DLANGUAGES=C -DSOURCES=first.c; }

case_package_cxx() {
  skip_without c++
  run_with_cmake -DLANGUAGES=CXX -DSOURCES=main.cpp
}

case_package_fortran() {
  skip_without_fortran
  run_with_cmake -DLANGUAGES=Fortran -DSOURCES=main.f90
}

case_package_refuses_another_mpi() {
  local other=mpicc.openmpi
  if [[ $("$MPIEXEC" --version) =~ Open\ ?(MPI|RTE) ]]; then other=mpicc.mpich; fi
  skip_without $other
  if configure -DLANGUAGES=C -DSOURCES=first.c -DMPI_C_COMPILER=$other >log 2>&1; then
    fail "the package accepted $other"
  fi
  grep "built with another MPI" log || fail "$(cat log)"
}

case_fetch_content() {
  run_with_cmake -DLANGUAGES=CXX -DSOURCES=main.cpp -DCMAKE_BUILD_TYPE=Debug \
    -DREPOSITORY="file://$SOURCE" -DCOMMIT="$(git -C "$SOURCE" rev-parse HEAD)"
}

case_cpack() {
  "${CMAKE%/*}/cpack" --config "$BUILD/CPackConfig.cmake" -B archives
  rm -r "$prefix"
  mkdir "$prefix"
  tar -xf archives/seam-*.tar.gz -C "$prefix" --strip-components 1
  build_with_pkg_config cc consumer/first.c
  run ./program
}

# Each of these gets a new environment, and fetches what pyproject.toml asks for.
run_with_pip() {
  python3 -m venv user
  user/bin/pip install --quiet "$1"
  run user/bin/python consumer/main.py
}

build_distribution() {
  python3 -m venv maker
  maker/bin/pip install --quiet build
  maker/bin/python -m build --outdir dist "$@" "$SOURCE"
}

# The wheel is built from the source distribution, so this also proves that one complete.
case_pip_wheel() {
  build_distribution
  run_with_pip dist/seam_hpc-*.whl
}

case_pip_sdist() {
  build_distribution --sdist
  run_with_pip dist/seam_hpc-*.tar.gz
}

case_pip_git() { run_with_pip "git+file://$SOURCE"; }

"case_$1"
