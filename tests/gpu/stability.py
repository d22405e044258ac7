"""No false alarm in 1,000 rounds, the last fifth with every CPU core loaded, and thresholds far from the readings."""

import collections
import json
import os
import statistics
import subprocess

from hardware import Verdict, check, daemon, first_gpu, readings, scaled


def run_rounds(serving, count):
    rounds = [check("--verbose", through=serving)[1] for _ in range(count - count // 5)]
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        return rounds + [check("--verbose", through=serving)[1] for _ in range(count // 5)]
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def is_loose(reading):
    """Such a reading is held to a threshold of its own."""
    return reading["yardstick"] == "baseline" and reading["threshold"] <= 0.5 * reading["expected"]


def margin(readings, key):
    values = [abs(reading["value"]) for reading in readings]
    mean, deviation = statistics.mean(values), statistics.pstdev(values)
    threshold = statistics.median(reading[key] for reading in readings)
    return {"count": len(values), "mean": float(f"{mean:.4g}"), "sd": float(f"{deviation:.3g}"),
            "threshold": float(f"{threshold:.4g}"), "sigmas": round(abs(mean - threshold) / deviation, 1) if deviation else None}


def margins(runs):
    """For each judged series: how far its readings lie from the median of the thresholds that they were held to."""
    series, together = collections.defaultdict(list), collections.defaultdict(list)
    for reading in (reading for each in runs for reading in each["readings"] if reading["check"]):
        series[reading["check"], *reading["labels"].values(), *(["(loose)"] if is_loose(reading) else [])].append(reading)
    for name, readings in series.items():
        yield " ".join(name), margin(readings, "threshold")
        if tighter := [reading for reading in readings if "threshold_for_all" in reading and not is_loose(reading)]:
            together[name[0]].append(margin(tighter, "threshold_for_all") | {"series": name[1:]})
    # All series must cross their tighter threshold, which is no likelier than that the furthest does.
    for check, each in together.items():
        yield f"{check}, all series slow", max(each, key=lambda found: found["sigmas"] or 0)


if __name__ == "__main__":
    verdict = Verdict()
    with daemon(arguments=["--passive"]) as serving:
        rounds = run_rounds(serving, scaled(1000))
        report = json.loads(serving.cli("report", "--gpu", first_gpu()["gpu"], "--format", "json").stdout)
    history = report["gpus"][0]["history"]
    raised = [entry["detail"] for entry in history if entry.get("event") == "raised"]
    verdict.expect(f"findings in {len(rounds)} rounds", raised, not raised)
    verdict.expect("rounds without a verdict", dict(collections.Counter(gpu["reason"] for gpu in rounds if gpu["reason"])))
    # A reading that a rerun overturned is still a healthy reading, and counts towards the spread.
    slow = [entry for entry in history if entry.get("outcome") == "slow"]
    verdict.expect("slow readings that were rerun", dict(collections.Counter(entry["probe"] for entry in slow)))
    covered = min(readings(gpu, "compute_units_covered_ratio").get((), 0) for gpu in rounds)
    verdict.expect("least share of compute units covered", covered, covered == 1)
    for name, found in margins(slow + [each for gpu in rounds for each in gpu["probes"]]):
        verdict.expect(name, found, found["sigmas"] is None or found["sigmas"] >= 6)
    verdict.figures["pcie bursts"] = [each["tables"][0]["rows"] for gpu in rounds for each in gpu["probes"]
                                      if each["probe"] == "pcie" and each["tables"]]
    verdict.end()
