import pytest
from worker_driver import run_probe

MIB = 1 << 20


@pytest.mark.parametrize("mode", ["round", "shared", "deep"])
def test_a_healthy_gpu_gives_everything_back(mode):
    (result,) = run_probe("memory_churn", mode=mode)
    assert result["outcome"] == "measured"
    assert 248 * MIB <= result.value("memory_available_bytes") < 256 * MIB
    assert result.value("memory_leaked_bytes") == result.value("memory_pin_failures") == 0
    assert result.value("memory_pin_bytes_per_second", operation="pin") > 0


def test_counts_every_buffer_that_cannot_be_pinned():
    (result,) = run_probe("memory_churn", {"threads": 3, "rounds": 2}, gpus=[{"pin_limit": "1MiB"}])
    assert result["outcome"] == "measured" and result.value("memory_pin_failures") == 3 * 2 * 2
    assert result.values("memory_pin_bytes_per_second") == []


def test_sees_memory_that_is_missing_or_does_not_come_back():
    (result,) = run_probe("memory_churn", gpus=[{"missing_memory": "100MiB", "leak": "10MiB"}])
    assert result.value("memory_leaked_bytes") == 80 * MIB
    assert result.value("memory_available_bytes") == (256 - 100 - 80 - 4) * MIB


def test_a_gpu_with_no_memory_to_give_is_no_pass():
    (result,) = run_probe("memory_churn", gpus=[{"missing_memory": "256MiB"}])
    assert (result["outcome"], result["reason"]) == ("inconclusive", "out_of_memory")


def test_a_flipped_bit_in_a_copy_is_wrong_data():
    (result,) = run_probe("memory_churn", gpus=[{"corrupt": "copy"}])
    assert result["outcome"] == "wrong_data" and "wrong at byte" in result["message"]


def test_a_thread_stops_at_its_first_wrong_copy():
    (result,) = run_probe("memory_churn", {"threads": 1, "rounds": 9}, gpus=[{"corrupt": "copy", "leak": "1MiB"}])
    # Each round unpins two buffers.
    assert result["outcome"] == "wrong_data" and result.value("memory_leaked_bytes") == 2 * MIB


@pytest.mark.parametrize("flip", ["memory_churn", "memory_churn_allocation"])
def test_each_verifier_can_fail(flip):
    (result,) = run_probe("memory_churn", {"size": 5 * MIB + 8, "threads": 1, "rounds": 1}, flip=flip)
    assert result["outcome"] == "wrong_data"
