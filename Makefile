# Shortcuts over CMake. All but `gpu` first install the packages that they lack, on Debian.
#   make          builds the library, the `seam` command and the examples
#   make demo     runs a verified, timed exchange on several ranks
#   make test     runs the tests
#   make gpu      checks and benchmarks DEVICE, and writes a report
#   make install  installs under PREFIX
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
RANKS ?= 2
DEVICE ?= cuda
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

BUILD_PACKAGES = gcc libc6-dev cmake pkg-config libopenmpi-dev openmpi-bin
TEST_PACKAGES = libcmocka-dev g++ gfortran python3

# Lets Open MPI 4 and 5 start as root and on fewer cores than ranks, with no network.
LOCAL_MPI = OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
# The launcher of the MPI that the build found.
MPIEXEC = $$(sed -n 's/^MPIEXEC_EXECUTABLE:[A-Z]*=//p' "$(BUILD)/CMakeCache.txt")

# $(call build,more packages,more CMake flags)
define build
@bash scripts/require $(BUILD_PACKAGES) $(1)
cmake -S . -B "$(BUILD)" $(2) $(CMAKE_FLAGS)
MAKEFLAGS=--no-print-directory cmake --build "$(BUILD)" --parallel $(JOBS)
endef

.PHONY: all demo gpu test install clean
.NOTPARALLEL:

all:
	$(call build)

demo: all
	@echo "Running \`seam bench\` on $(RANKS) ranks"
	@$(LOCAL_MPI) "$(MPIEXEC)" -n $(RANKS) "$(BUILD)/tools/seam" bench

gpu:
	@JOBS=$(JOBS) bash scripts/check-gpu "$(BUILD)" $(DEVICE) $(RANKS) $(CMAKE_FLAGS)

test:
	$(call build,$(TEST_PACKAGES),-DSEAM_TESTS=ON)
	ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error --parallel $(JOBS) $(CTEST_FLAGS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean:
	if [ -f "$(BUILD)/CMakeCache.txt" ]; then rm -rf "$(BUILD)"; fi
