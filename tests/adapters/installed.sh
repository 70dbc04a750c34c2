#!/usr/bin/env bash
# Usage: installed.sh CMAKE BUILD LIBDIR MPICC MPIEXEC [PETSC_PROGRAM]
# The adapters work from an installed tree that has been moved, with the link lines of the manual.
set -euo pipefail
cmake=$1 build=$2 mpicc=$4 mpiexec=$5 source=$(realpath "$(dirname "$0")/relinked.c")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$cmake" --install "$build" --prefix installed >/dev/null
mv installed moved
lib=$work/moved/$3

printf '%s\n' gslib_{gs,igs}{,_vec,_many} gslib_gs_{wait,setup,free,unique,hf2c} \
  gslib_pw_data_{nmsg,size} fgslib_{gs,igs}_op{,_vec,_many}_ \
  fgslib_gs_{setup,setup_pick,op_fields,op_wait,free,unique}_ \
  gs_{setup,free,op,op_vec,op_many,op_fields}_ | sort >expected
nm -D --defined-only --format=just-symbols "$lib/libseam_gslib.so" | sort | diff expected -

"$mpicc" -c -DGS_O "$source" -o gs.o
"$mpicc" -c -DOTHER_PART "$source" -o other.o
ar rcs libgs.a gs.o other.o
"$mpicc" "$source" -L"$lib" -Wl,-rpath,"$lib" -lseam_gslib -L. -lgs -o shared
"$mpicc" "$source" "$lib/libseam_gslib.a" -L"$lib" -Wl,-rpath,"$lib" -lseam -L. -lgs -o static
for program in shared static; do
  "$mpiexec" -n 2 ./$program | tee output
  grep -q '^gs_setup: Seam' output
  [[ $(grep -c '^counted 2$' output) == 2 ]]
done

if (($# > 5)); then
  "$mpiexec" -n 2 "$6" -dll_append "$lib/libseam_petsc.so" -sf_type seam -info report:sf \
    -sf_seam_options transport=mpi
  grep -m 1 'Seam .*, transport mpi: [1-9][0-9]* exchanges, and 0 left to basic' report.0
fi
