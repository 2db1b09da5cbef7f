"""What recording a .NET service at 99 Hz costs, as a share of the service's own CPU time."""
from __future__ import annotations

from typing import Iterator

from cost import recording_rows
from dotnets import hot_service, web_service
from harness import Target, functions, gaps, record, share
from measure import Ratio

WARM_UP_SECONDS = 5


def measure(work: str, target: Target, hot_method: str) -> Iterator[Ratio]:
    for _ in range(WARM_UP_SECONDS):
        target.expect("RATE")
    found = record(target.pid, 1000, keep=lambda stack: functions(stack, "dotnet"))
    assert share(found, gaps) <= 0.005, f"{work}: too many stacks are incomplete"
    assert share(found, lambda stack: hot_method in functions(stack)), f"{work}: no {hot_method}"
    yield from recording_rows(work, target.pid)


def run() -> Iterator[Ratio]:
    with hot_service("10", "mix") as target:
        yield from measure(".NET", target, "Shop.Pricing.Checksum")
    with web_service("10.0.0") as target:
        yield from measure("ASP.NET Core", target, "Shop.WebService.CheckCoupon")
