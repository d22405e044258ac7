#!/bin/bash
# Installs what is missing, builds for this machine's GPUs, and serves on loopback until Ctrl-C.
# Arguments go to `gpucanary serve`. PORT chooses the port.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "$0")")")
build=$root/build
install=$root/deploy/packaging/install-dependencies.sh
address=127.0.0.1:${PORT:-19400}

fail() {
  printf '%s\n' "$@" "To look around with simulated GPUs instead: $0 --simulate" >&2
  exit 1
}

# Whether the PCI bus has a display controller or accelerator of this vendor, driver or not.
on_bus() {
  local device
  for device in /sys/bus/pci/devices/*; do
    [[ -e $device && $(< "$device/vendor") == "$1" && $(< "$device/class") == 0x@(03|12)* ]] && return
  done
  return 1
}

# has_tool NAME PREFIX...
has_tool() {
  local prefix
  for prefix in "${@:2}"; do
    [[ -x $prefix/bin/$1 ]] && return
  done
  command -v "$1" > /dev/null
}

# The architectures of the GPUs that the driver knows, one a line.
nvidia_architectures() {
  timeout 20 nvidia-smi --query-gpu=compute_cap --format=csv,noheader | sed -n 's/^\([0-9]*\)\.\([0-9]\)$/\1\2/p'
}
amd_architectures() {
  # 90010 is gfx90a, and 0 is a CPU.
  awk '$1 == "gfx_target_version" && $2 { printf "gfx%d%x%x\n", $2 / 10000, $2 / 100 % 100, $2 % 100 }' \
    /sys/class/kfd/kfd/topology/nodes/*/properties
}

# build_only_for CMAKE-VARIABLE COMMAND: with no driver to ask, the variable keeps its default.
build_only_for() {
  local found
  found=$("$2" 2> /dev/null | sort -uV | paste -sd,) || true
  [[ -z $found ]] || options+=("-D$1=$found")
}

platforms=simulated
options=(-DGPUCANARY_TESTS=OFF -DGPUCANARY_KUBERNETES=OFF)
if [[ " $*" == *" --simulate"* ]]; then
  echo "Using simulated GPUs, as asked."
else
  if on_bus 0x10de || [[ -e /dev/nvidiactl ]]; then
    has_tool nvcc ${CUDA_PATH:+"$CUDA_PATH"} /usr/local/cuda ||
      fail "This machine has an NVIDIA GPU, but no nvcc." \
        "Install NVIDIA's cuda-toolkit package (12 or later), or set CUDA_PATH to it, and run this again."
    platforms+=,nvidia
    build_only_for GPUCANARY_CUDA_ARCHITECTURES nvidia_architectures
  fi
  if on_bus 0x1002 || [[ -e /dev/kfd ]]; then
    if has_tool hipcc ${ROCM_PATH:+"$ROCM_PATH"} /opt/rocm; then
      platforms+=,amd
      # rocm_smi.h needs it, and AMD's own package does not pull it in.
      "$install" libdrm-dev
      build_only_for GPUCANARY_AMD_ARCHITECTURES amd_architectures
    elif [[ $platforms == *nvidia ]]; then
      echo "An AMD GPU is left out: it needs hipcc."
    else
      fail "This machine has an AMD GPU, but no hipcc." \
        "Install ROCm, or set ROCM_PATH to it, and run this again. For the distribution's own: $install amd"
    fi
  fi
  if [[ $platforms == simulated ]]; then
    echo "This machine has no AMD or NVIDIA GPU, so the daemon will run with --simulate: its figures are a model's."
    set -- --simulate "$@"
  fi
fi

"$install" build
# As a variable, the generator applies only to a new tree.
CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$build" --log-level=WARNING -DGPUCANARY_PLATFORMS="$platforms" "${options[@]}"
cmake --build "$build" --parallel "$(nproc)"

# A socket's path must be short, and the checkout's may not be.
sockets=$(mktemp -d)
trap 'rm -r "$sockets"' EXIT
state=$build/quickstart/$platforms
mkdir -p "$state"
"$build/bin/gpucanary" serve --listen "$address" --socket "$sockets/control.sock" --state-dir "$state" "$@" &
daemon=$!
trap 'kill "$daemon" 2> /dev/null; wait "$daemon"; exit' INT TERM HUP

while [[ ! -S $sockets/control.sock ]] && kill -0 "$daemon" 2> /dev/null; do
  sleep 0.1
done
if [[ -S $sockets/control.sock ]]; then
  cat << END

  Status page   http://$address/
  Metrics       http://$address/metrics
  Verdicts      $build/bin/gpucanary status --socket $sockets/control.sock

Ctrl-C stops it.
END
fi
wait "$daemon"
