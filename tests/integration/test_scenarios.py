"""The faults of the table in docs/probes.md, and the shipped scenarios, through the whole program."""

import json

import pytest
from harness import ROOT, run, write


def findings(scenario):
    gpus = json.loads(run("check", "--simulate", scenario, "--format", "json").stdout)["gpus"]
    return [{finding["check"] for finding in gpu["findings"]} for gpu in gpus]


@pytest.mark.parametrize("fault, checks", [
    ({"compute_speed": 0.5}, {"compute_throughput"}),
    ({"slow_unit": 0.5}, {"compute_slow_unit"}),
    ({"launch_delay": "1s"}, {"launch_latency", "stream_launch_rate"}),
    ({"pin_limit": "1MiB"}, {"pin_failures"}),
    ({"leak": "16MiB"}, {"memory_leak", "memory_available"}),
    ({"peer_speed": 0.5}, {"peer_bandwidth"}),
    ({"corrupt": "peer"}, {"wrong_data"}),
])
def test_a_fault_shows_on_its_own_gpu_alone(tmp_path, fault, checks):
    first, faulty, last = findings(write(tmp_path / "scenario.yaml", {"gpus": [{}, fault, {}]}))
    assert checks <= faulty and first == last == set()


def test_a_signal_is_read_in_any_letter_case(tmp_path):
    gpu = {"signals": [{"name": "Throttled", "cause": "POWER_BRAKE", "value": 1}]}
    assert findings(write(tmp_path / "scenario.yaml", {"gpus": [gpu]})) == [{"power_brake"}]


@pytest.mark.parametrize("signal, message", [
    ({"name": "temperature_celcius"}, "name: unknown signal; did you mean 'temperature_celsius'?"),
    ({"name": "temperature_celsius", "senser": "gpu"}, "senser: unknown key; did you mean 'sensor'?"),
])
def test_a_mistyped_signal_is_named_and_passes_for_no_healthy_gpu(tmp_path, signal, message):
    result = run("check", "--simulate", write(tmp_path / "scenario.yaml", {"gpus": [{"signals": [signal | {"value": 99}]}]}))
    assert result.returncode != 0 and f"scenario.yaml:1: {message}" in result.stdout + result.stderr


def test_a_mistyped_probe_is_named_and_passes_for_no_healthy_gpu(tmp_path):
    scenario = write(tmp_path / "scenario.yaml", {"gpus": [{"crash": "probe", "in_probe": "spvm"}]})
    for command in (["check"], ["serve", "--listen", "127.0.0.1:0", "--socket", tmp_path / "socket"]):
        result = run(*command, "--simulate", scenario, timeout=30)
        assert result.returncode == 2 and "scenario.yaml:1: in_probe" in result.stderr and "spmv" in result.stderr


@pytest.mark.parametrize("name, expected", [
    ("every-key", [[], []]),
    ("narrow-link", [[], ["pcie_link", "pcie_bandwidth"]]),
    ("slow-link", [[], [], ["pcie_bandwidth"], []]),
    ("slow-memory", [[], [], ["spmv_bandwidth", "memory_bandwidth"], []]),
    ("clock-faults", [[], ["clock_skew"], ["clock_drift"], ["launch_latency"]]),
    ("wrong-data", [[], ["wrong_data"], ["wrong_data"], ["wrong_data"]]),
    ("bad-peer-link", [["peer_bandwidth"], [], ["peer_bandwidth"], []]),
])
def test_a_shipped_scenario_gives_the_findings_that_it_promises(name, expected):
    assert findings(ROOT / "config/scenarios" / f"{name}.yaml") == [set(checks) for checks in expected]
