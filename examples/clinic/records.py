"""One made-up patient's records, and the tools that use them. A real clinic replaces this file.

Each tool finds the `Records` in `params.app_resources`. The library fills its other arguments from
the fields of the same names.
"""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from secrets import compare_digest

from pipecat.services.llm_service import FunctionCallParams


def next_week(weekday: int, hour: int) -> str:
    """An hour of next week, in ISO form. Monday is 0."""
    today = date.today()
    day = today + timedelta(days=7 + weekday - today.weekday())
    return datetime.combine(day, time(hour)).isoformat(timespec="minutes")


def _diary() -> set[str]:
    return {next_week(0, 9), next_week(1, 14), next_week(2, 11), next_week(3, 16)}


@dataclass
class Records:
    """A real line finds the patient by the caller's number, and counts wrong PINs across calls."""

    name: str = "Maria"
    pin: str = field(default="1234", repr=False)
    balance: int = 40
    booked: set[str] = field(default_factory=lambda: {next_week(4, 10)})
    free: set[str] = field(default_factory=_diary)
    is_transferred: bool = False


async def check_pin(params: FunctionCallParams, pin: str) -> None:
    """Check the caller's PIN."""
    records: Records = params.app_resources
    if compare_digest(pin.encode(), records.pin.encode()):
        await params.result_callback({"status": "ok", "patient": records.name})
    else:
        await params.result_callback({"error": "That PIN is wrong."})


async def find_slots(params: FunctionCallParams) -> None:
    """Find the next three free times."""
    await params.result_callback({"status": "ok", "slots": sorted(params.app_resources.free)[:3]})


async def find_appointments(params: FunctionCallParams) -> None:
    """Find the patient's appointments. If there is just one, it is the one that they mean."""
    booked = sorted(params.app_resources.booked)
    only = booked[0] if len(booked) == 1 else None
    await params.result_callback({"status": "ok", "appointments": booked, "appointment": only})


async def find_balance(params: FunctionCallParams) -> None:
    """Find what the patient owes, in dollars."""
    await params.result_callback({"status": "ok", "balance": params.app_resources.balance})


async def book_slot(params: FunctionCallParams, slot: str) -> None:
    """Book a free time."""
    await _change(params, take={slot}, release=set())


async def move_appointment(params: FunctionCallParams, appointment: str, slot: str) -> None:
    """Move an appointment to a free time."""
    await _change(params, take={slot}, release={appointment})


async def cancel_appointment(params: FunctionCallParams, appointment: str) -> None:
    """Cancel an appointment."""
    await _change(params, take=set(), release={appointment})


async def transfer_call(params: FunctionCallParams) -> None:
    """Mark the call for the front desk."""
    # A real line has its phone provider dial the desk when the agent has spoken and left.
    params.app_resources.is_transferred = True
    await params.result_callback({"status": "ok"})


async def _change(params: FunctionCallParams, *, take: set[str], release: set[str]) -> None:
    records: Records = params.app_resources
    # The diary may have changed since the times were offered.
    if not (take <= records.free and release <= records.booked):
        await params.result_callback({"error": "That time is no longer available."})
        return
    records.booked = (records.booked - release) | take
    records.free = (records.free - take) | release
    await params.result_callback({"status": "ok"})
