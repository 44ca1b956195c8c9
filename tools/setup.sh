# shellcheck shell=bash
# What ./dev needs, from Debian's or Ubuntu's packages. GCOMPUTE_NO_INSTALL=1 leaves that to you.

PYTHON=${PYTHON:-/usr/bin/python3} # the one that sees the system's packages

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Debian 13 has neither Oclgrind nor Intel's driver. Their tests skip without them.
is_offered() {
    [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]
}

need_packages() {
    [ -z "${GCOMPUTE_NO_INSTALL:-}" ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Install the equivalents of these, then set GCOMPUTE_NO_INSTALL=1: $*" >&2
        return 1
    fi
    local missing=() package as_root=(env DEBIAN_FRONTEND=noninteractive)
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq || echo "Going on with the package lists as they are" >&2
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
    need_packages build-essential meson ninja-build pkg-config ocl-icd-opencl-dev libuv1-dev \
        libmsgpack-dev libyaml-dev libjansson-dev libcsv-dev libcmocka-dev libsystemd-dev \
        libarchive-dev libpng-dev zlib1g-dev libhdf5-dev
}

need_runtime() {
    need_packages python3-numpy python3-msgpack clinfo
    [ -n "${GCOMPUTE_NO_INSTALL:-}" ] || [[ $(clinfo --list) == *Device* ]] ||
        need_packages pocl-opencl-icd
}

need_test_tools() {
    need_runtime
    need_packages pocl-opencl-icd python3-pytest python3-pytest-xdist python3-sklearn \
        python3-matplotlib python3-distributed python3-venv systemd git libjemalloc2 \
        python3-pandas python3-h5py python3-xarray python3-netcdf4 zstd clang
    ! is_offered oclgrind || need_packages oclgrind
    need_package_tools
    need_pocl7
    need_ocloc
}

# PoCL 7 has the sub-groups and collectives that Debian's lacks. Its tests skip without it.
need_pocl7() {
    command -v micromamba >/dev/null && [ -z "${GCOMPUTE_NO_INSTALL:-}" ] || return 0
    [ -d build/pocl7/etc/OpenCL/vendors ] ||
        micromamba create --yes --quiet --prefix "$PWD/build/pocl7" --override-channels \
            --channel conda-forge 'pocl-cpu=7' >/dev/null
    export GCOMPUTE_TEST_POCL7=$PWD/build/pocl7/etc/OpenCL/vendors
}

# Intel's compiler, unpacked and not installed, so that the machine gains no driver.
need_ocloc() {
    local folder=$PWD/build/ocloc package
    if [ ! -x "$folder/usr/bin/ocloc" ]; then
        [ -z "${GCOMPUTE_NO_INSTALL:-}" ] && is_offered intel-opencl-icd || return 0
        mkdir -p "$folder"
        # shellcheck disable=SC2046 # a word for each package
        (cd "$folder" && apt-get download -qq intel-opencl-icd $(apt-get install -s \
            --no-install-recommends intel-opencl-icd | awk '$1 == "Inst" { print $2 }'))
        for package in "$folder"/*.deb; do
            dpkg -x "$package" "$folder"
        done
    fi
    export GCOMPUTE_TEST_OCLOC=$folder/usr
}

need_fuzz_tools() {
    need_runtime
    need_packages clang libclang-rt-dev
}

# need_from_pypi NAME: what tools/NAME-requirements.txt pins, in build/NAME and first on PATH.
need_from_pypi() {
    need_packages python3-venv
    if ! cmp -s "tools/$1-requirements.txt" "build/$1/installed"; then
        "$PYTHON" -m venv "build/$1"
        "build/$1/bin/pip" install --quiet --requirement "tools/$1-requirements.txt"
        cp "tools/$1-requirements.txt" "build/$1/installed"
    fi
    PATH=$PWD/build/$1/bin:$PATH
}

need_package_tools() {
    need_build_tools
    need_packages debhelper python3-dev
}

need_peers() {
    need_runtime
    need_packages python3-sklearn python3-faiss python3-numexpr python3-pykdtree libopenblas0-pthread
}
