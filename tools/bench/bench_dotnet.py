"""What recording a .NET service at 99 Hz costs, as a share of the service's own CPU time."""
from __future__ import annotations

from typing import Iterator

from cost import measure_steady
from dotnets import hot_service, web_service
from harness import Target, functions, gaps, record, share
from measure import Ratio

SECONDS = 30
WARM_UP_SECONDS = 5
LARGEST_SHARE = 0.008


def measure(work: str, target: Target, hot_method: str) -> Iterator[Ratio]:
    for _ in range(WARM_UP_SECONDS):
        target.expect("RATE")
    found = record(target.pid, 1000, keep=lambda stack: functions(stack, "dotnet"))
    assert share(found, gaps) <= 0.005, f"{work}: too many stacks are incomplete"
    assert share(found, lambda stack: hot_method in functions(stack)), f"{work}: no {hot_method}"
    whole, steady = measure_steady(target.pid, SECONDS)
    for span, cost in ((f"for {SECONDS} s", whole), ("once warm", steady)):
        yield Ratio(f"Recording {work} at 99 Hz, {span}", "the target's CPU", cost.seconds * 1e3,
                    cost.target * 1e3, "ms", 1 / LARGEST_SHARE)


def run() -> Iterator[Ratio]:
    with hot_service("10", "mix") as target:
        yield from measure(".NET", target, "Shop.Pricing.Checksum")
    with web_service("10.0.0") as target:
        yield from measure("ASP.NET Core", target, "Shop.WebService.CheckCoupon")
