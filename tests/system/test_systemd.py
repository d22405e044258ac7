"""The .deb on a clean Debian, under real systemd."""

import re
import shutil

import pytest
from harness import address
from packaged import pack

pytestmark = pytest.mark.xdist_group("machine")


def as_user(user, command):
    return f"setpriv --reuid={user} --regid=$(id -g {user}) --init-groups {command}"


@pytest.fixture
def drop_in(service):
    files = []

    def add(settings, unit="gpucanary"):
        file = service.root / f"/etc/systemd/system/{unit}.service.d/test.conf"
        files.append(file)
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"[Service]\n{settings}\n")
        service.run("systemctl daemon-reload")

    yield add
    for file in files:
        file.unlink()
    service.run("systemctl daemon-reload")


def test_is_enabled_and_stays_up_with_no_driver(service):
    assert service.run("systemctl is-enabled gpucanary") == "enabled"
    service.run("systemctl stop gpucanary; rm -rf /var/lib/gpucanary; : > /etc/default/gpucanary")
    service.run("systemctl start gpucanary")
    service.wait(lambda: service.total("monitor_problems") > 0)
    assert service.gpus() == [] and service.attempt("gpucanary status").returncode == 3
    assert service.property("ActiveState") == "active"


def test_turns_ready_and_probes_under_its_sandbox(service):
    service.start_afresh([{}, {"link_width": 8}])
    assert service.health() == ["healthy", "degraded"]
    assert service.total("pcie_bandwidth_bytes_per_second", gpu=address(0)) > 0
    assert service.total("probe_errors_total") == 0 and service.total("store_ok") == 1
    assert service.total("monitor_problems") == 0


def test_runs_unprivileged_with_the_gpus_groups_and_its_own_shared_memory(service):
    service.start_afresh([{}])
    process = f"/proc/{service.property('MainPID')}"
    status = dict(re.findall(r"(\w+):\s*(.*)", service.run(f"cat {process}/status")))
    assert status["Uid"].split()[0] == service.run("id -u gpucanary") != "0"
    assert int(status["CapBnd"], 16) == 0 and status["Seccomp"] == "2"
    assert set(service.run("getent group render video | cut -d: -f3").split()) <= set(status["Groups"].split())
    service.run(f"touch /dev/shm/a-jobs-mutex; test ! -e {process}/root/dev/shm/a-jobs-mutex")
    # Other users' processes stay visible to it.
    service.run(f"nsenter --mount={process}/ns/mnt " + as_user("gpucanary", "cat /proc/1/stat"))


def test_exposure_is_at_most_3(service):
    report = service.run("systemd-analyze security gpucanary")
    exposure = float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1])
    print("exposure", exposure)
    assert exposure <= 3.0
    assert service.attempt("systemd-analyze verify --man=no gpucanary.service").stderr == ""


def test_only_root_and_the_group_may_control_it(service):
    service.start_afresh([{}])
    service.run("useradd stranger; useradd --groups gpucanary colleague")
    assert service.attempt(as_user("stranger", "gpucanary hold --job mine")).returncode != 0
    assert service.gpus()[0]["holds"] == []
    service.run(as_user("colleague", "gpucanary hold --job mine"))
    assert [hold["job"] for hold in service.gpus()[0]["holds"]] == ["mine"]


def test_daemon_and_any_user_share_the_lock(service):
    service.start_afresh([{}])
    service.run(as_user("nobody", "flock /run/lock/gpucanary.lock true"))
    service.run(as_user("nobody", "gpucanary check --simulate"))
    inode = "stat -c %d:%i {}/run/lock/gpucanary.lock"
    assert service.run(inode.format(f"/proc/{service.property('MainPID')}/root")) == service.run(inode.format(""))


def test_reloads_in_place_and_reports_a_bad_config(service):
    service.start_afresh([{}])
    process, runs = service.property("MainPID"), service.total("probe_runs_total", probe="pcie")
    service.configure({"probes": {"pcie": {"interval": "200ms"}}})
    service.run("systemctl reload gpucanary")
    service.wait(lambda: service.total("probe_runs_total", probe="pcie") > runs + 1)
    service.configure({"intervall": "1m"})
    assert service.attempt("systemctl reload gpucanary").returncode != 0
    service.wait(lambda: service.total("config_last_reload_successful") == 0)
    assert (service.property("MainPID"), service.property("ActiveState")) == (process, "active")
    service.configure({})


def test_reload_reports_a_bad_web_config_and_works_with_a_moved_socket(service):
    def restart(options):
        (service.root / "/etc/default/gpucanary").write_text(f'GPUCANARY_OPTIONS="--simulate {options}"\n')
        service.run("systemctl restart gpucanary")

    web = service.root / "/etc/gpucanary/web.yaml"
    web.write_text("http_server_config: {http2: true}\n")
    restart("--web-config /etc/gpucanary/web.yaml")
    service.run("systemctl reload gpucanary")
    web.unlink()
    assert service.attempt("systemctl reload gpucanary").returncode != 0

    restart("--socket /run/gpucanary/moved.sock")
    service.run("systemctl reload gpucanary")
    service.wait(lambda: "reloaded" in service.run(f"journalctl _PID={service.property('MainPID')}"))


def test_watchdog_restarts_it_when_frozen(service, drop_in):
    assert service.property("WatchdogUSec") == "30s"
    drop_in("WatchdogSec=5s")
    service.start_afresh([{}])
    frozen, fed = service.property("MainPID"), service.property("WatchdogTimestampMonotonic")
    service.wait(lambda: service.property("WatchdogTimestampMonotonic") != fed)
    assert service.property("MainPID") == frozen
    service.run(f"kill -STOP {frozen}")
    service.wait(lambda: service.property("MainPID") not in ("0", frozen) and service.property("SubState") == "running")
    assert "Watchdog timeout" in service.run("journalctl -u gpucanary")
    service.wait(lambda: service.health() == ["healthy"])


def test_a_device_that_appears_late_is_allowed_with_no_restart_though_nvidia_smi_hangs(service, drop_in):
    drop_in("DeviceAllow=/dev/late rw")
    service.start_afresh([{}])
    drop_in("ExecStart=\nExecStart=sleep 60\nTimeoutStartSec=100ms", "gpucanary-devices")
    process = service.property("MainPID")
    # Numbers that are set aside for local use, and have no driver: only the filter answers EPERM.
    service.run("mknod /dev/late c 60 0")
    join = f"echo $$ > /sys/fs/cgroup{service.property('ControlGroup')}/cgroup.procs; cat /dev/late"
    assert "not permitted" in service.attempt(join).stderr
    assert service.attempt("systemctl start gpucanary-devices").returncode != 0
    service.wait(lambda: "No such device" in service.attempt(join).stderr)
    assert service.property("MainPID") == process


def test_an_operators_own_device_policy_stands(service, drop_in):
    drop_in("DevicePolicy=auto")
    service.run("systemctl start gpucanary-devices")
    assert service.property("DevicePolicy") == "auto"
    service.run("rm -r /run/systemd/system.control/gpucanary.service.d")


@pytest.fixture
def no_package(service):
    service.run("rm -f /etc/gpucanary/scenario.yaml; dpkg --purge gpucanary")
    yield
    service.run("dpkg --install /var/tmp/gpucanary.deb; systemctl is-active gpucanary")


# rpm knows nothing of the libraries that dpkg has installed.
@pytest.mark.parametrize("generator, install, remove", [
    ("DEB", "dpkg --install", "dpkg --purge gpucanary"),
    ("RPM", "rpm --force-debian --nodeps --upgrade",
     "rpm --force-debian --erase gpucanary; rm -r /var/lib/gpucanary /etc/gpucanary /etc/default/gpucanary.rpmsave")],
    ids=["deb", "rpm"])
def test_upgrade_keeps_config_and_state_and_removal_stops_it(service, no_package, tmp_path, generator, install, remove):
    def install_release(number):
        kind = {"DEB": "DEBIAN", "RPM": "RPM"}[generator]
        [package] = pack(generator, tmp_path / number, "-D", f"CPACK_{kind}_PACKAGE_RELEASE={number}",
                         "-D", "CPACK_COMPONENTS_ALL=main;etc")
        shutil.copy(package, service.root / "/var/tmp")
        service.run(f"{install} /var/tmp/{package.name}")

    install_release("1")
    service.start_afresh([{}, {"corrupt": "copy"}], {"interval": "7m"})
    service.run("gpucanary hold --job across --gpu 0")
    service.set_gpus([{}, {}])
    before = service.property("MainPID")

    install_release("2")
    assert service.property("MainPID") not in ("0", before)
    assert "7m" in (service.root / "/etc/gpucanary/gpucanary.yaml").read_text()
    service.wait(lambda: service.health()[1:] == ["failed"])
    assert [hold["job"] for hold in service.gpus()[0]["holds"]] == ["across"]

    service.run(f"rm /etc/gpucanary/scenario.yaml; {remove}")
    assert service.attempt("pgrep -u gpucanary").returncode == 1
    assert service.run("find /etc /usr /var/lib -name '*gpucanary*'") == ""
