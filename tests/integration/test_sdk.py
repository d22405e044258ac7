"""A plugin built outside the tree, against the installed SDK alone."""

import shutil
import subprocess

from harness import BUILD, Daemon, address, wait_for


def cmake(*arguments):
    done = subprocess.run(["cmake", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_plugin_builds_against_the_installed_sdk_and_is_scraped(tmp_path):
    prefix, source, build = tmp_path / "prefix", tmp_path / "mine", tmp_path / "build"
    cmake("--install", BUILD, "--component", "sdk", "--prefix", prefix)
    shutil.copytree(prefix / "share/gpucanary/example-plugin", source)
    cmake("-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", "-DGPUCANARY_PLATFORMS=simulated")
    cmake("--build", build)
    assert f"CMAKE_INSTALL_PREFIX:PATH={prefix}\n" in (build / "CMakeCache.txt").read_text()
    cmake("--install", build)

    config = {"plugin_dirs": [str(prefix / "lib/gpucanary/probes")], "probes": {"device_copy": {"caches": 2}}}
    with Daemon(tmp_path / "daemon", gpus=[{}, {}, {"memory_speed": 0.5}], config=config) as daemon:
        rates = wait_for(lambda: daemon.values("device_copy_bytes_per_second", gpu=address(0), probe="device_copy"))
        assert 2.9e12 < rates[0] < 3.1e12
        wait_for(lambda: "device_copy" in daemon.checks(2))
