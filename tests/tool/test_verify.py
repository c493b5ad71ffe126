"""`lossrt verify`."""

import re


def test_host_keeps_every_promise(lossrt):
    text = lossrt("verify", seed=7)
    outcomes = re.findall(r"^([a-z -]+): (\d+) cases, (\d+) failed$", text, re.MULTILINE)
    assert [name for name, _, _ in outcomes] == ["error bounds", "determinism", "batch invariance"]
    assert all(int(cases) > 0 and failed == "0" for _, cases, failed in outcomes)


def test_unknown_device_is_refused(lossrt):
    assert "'tpu'" in lossrt.refusal("verify", device="tpu")
