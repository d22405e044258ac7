"""The probe worker, driven directly."""

import os
import signal
import subprocess

import pytest
from worker_driver import BUILD, Worker, job


def misbehaving(act, library="misbehaving.so"):
    return {"probe": act, "library": str(BUILD / "tests" / library), "options": {"act": act}, "carry": "kept"}


@pytest.mark.parametrize("act, outcome, reason, message", [
    ("throw", "error", "runtime_error", "on purpose"),
    ("throw_early", "error", "runtime_error", "too early"),
    ("unknown_option", "error", "runtime_error", "declares no option 'absent'"),
    ("wrong_then_throw", "wrong_data", "", "here"),
    ("nothing", "inconclusive", "no_readings", "without reporting"),
    ("not_a_number", "inconclusive", "bad_reading", "reading is nan"),
    ("overspend", "inconclusive", "over_budget", "budget"),
])
def test_a_probe_that_goes_wrong_is_no_pass_and_costs_the_next_nothing(act, outcome, reason, message):
    worker = Worker([misbehaving(act), job("pcie")], budget=64 << 20)
    first, second = worker.finish()
    assert (first["outcome"], first["reason"], first["carry"]) == (outcome, reason, "kept") and message in first["message"]
    assert (second["outcome"], worker.status) == ("measured", 0)


@pytest.mark.parametrize("library, message", [
    ("next_interface.so", "built for plugin interface 2, and this gpucanary has interface 1"),
    ("absent.so", "No such file")])
def test_a_plugin_that_does_not_fit_is_refused_by_name(library, message):
    refused, other = Worker([misbehaving("any", library), job("pcie")]).finish()
    assert (refused["reason"], other["outcome"]) == ("bad_plugin", "measured")
    assert library in refused["message"] and message in refused["message"]


def test_it_leaves_the_rest_to_a_new_worker_once_a_kernel_has_faulted():
    worker = Worker([misbehaving("diverge"), job("pcie")])
    (result,) = worker.finish()
    assert (result["outcome"], worker.status) == ("error", 3) and "different barriers" in result["message"]


def test_a_kernel_that_waits_in_vain_meets_its_deadline():
    (result,) = Worker([misbehaving("behave")]).finish()
    assert result.value("reading") == 1


@pytest.mark.parametrize("cancel", [lambda process: process.terminate(), lambda process: process.stdin.close()])
def test_a_cancelled_probe_frees_what_it_holds_and_reports_nothing(cancel):
    worker = Worker([misbehaving("linger"), job("pcie")])
    worker.until("progress")
    cancel(worker.process)
    assert (worker.finish(), worker.status, worker.stderr) == ([], 0, "unwound\n")


def test_wrong_data_is_told_before_the_probe_ends():
    worker = Worker([misbehaving("wrong_then_linger"), job("pcie")])
    worker.until("progress")
    worker.process.kill()
    worker.finish()
    assert [event["message"] for event in worker.events if event["event"] == "wrong_data"] == ["here"]


def test_binding_to_the_gpus_numa_node_never_widens_the_affinity():
    cpu = min(os.sched_getaffinity(0))
    worker = Worker([misbehaving("linger")], numa_node=0, wrapper=["taskset", "--cpu-list", str(cpu)])
    worker.until("progress")
    affinity = os.sched_getaffinity(worker.process.pid)
    worker.process.terminate()
    worker.finish()
    assert affinity == {cpu}


def test_a_crash_follows_the_start_of_the_probe_that_caused_it():
    worker = Worker([job("pcie"), job("stream_stress"), job("clock_skew")],
                    gpus=[{"crash": "probe", "in_probe": "stream_stress"}], wrapper=["prlimit", "--core=0"])
    assert [result["probe"] for result in worker.finish()] == ["pcie"]
    assert (worker.status, worker.events[-1]) == (-signal.SIGABRT, {"event": "started", "probe": "stream_stress"})


def test_it_opens_gpus_by_address_in_the_order_asked_for():
    gpus = [{"peer_speed": 0.5, "peer": 3}, {"corrupt": "peer"}, {}, {}]
    results = Worker([job("peer_link")], gpus=gpus, scope="node", on=[3, 2, 0]).finish()
    assert [(result["gpu"][5:7], min(result.values("peer_bandwidth_ratio")) < 0.6) for result in results] == [
        ("04", True), ("03", False), ("01", True)]


@pytest.mark.parametrize("on, reason", [([1], "open_failed"), ([0, 1], "wrong_device")])
def test_no_probe_runs_if_a_gpu_is_not_there(on, reason):
    worker = Worker([job("clock_skew")], gpus=[{}, {"lost": True}], on=on)
    assert worker.finish() == [] and [(event["event"], event["reason"]) for event in worker.events] == [("failed", reason)]


@pytest.mark.parametrize("request_line", ["", "{\n", "{}\n"])
def test_a_malformed_request_is_refused(request_line):
    done = subprocess.run([BUILD / "lib/gpucanary/simulated/worker"], input=request_line, capture_output=True, text=True)
    assert done.returncode == 1 and '"reason":"bad_request"' in done.stdout
