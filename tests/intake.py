"""States with every kind of field, for the tests of values, tools and snapshots."""

from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Literal

from pydantic import BaseModel, Field, PastDate, SecretStr

from pipecat_unmute import Email, Phone


class Cover(Enum):
    BASIC = "basic"
    FULL = "full_cover"


class Tier(IntEnum):
    LOW = 1
    HIGH = 2


class Contact(BaseModel):
    name: str
    phone: Phone | None = Field(None, alias="phoneNumber")


@dataclass
class Login:
    user: str
    password: SecretStr


class Intake(BaseModel):
    name: str | None = Field(None, alias="fullName")
    phone: Phone | None = None
    email: Email | None = None
    day: date | None = None
    born: PastDate | None = None
    hour: time | None = None
    moment: datetime | None = None
    service: Literal["haircut", "blow_dry"] | None = None
    cover: Cover | None = None
    tier: Tier | None = None
    seats: int | None = None
    weight: float | None = None
    amount: Decimal | None = None
    agreed: bool | None = None
    when: date | Literal["asap"] | None = None
    contact: Contact | None = None
    guests: list[Contact] = []
    extras: list[str] = []
    pin: SecretStr | None = None
    login: Login | None = None
    note: str | None = Field(None, exclude=True)


class Address(BaseModel):
    street: str
    city: str


class Policy(BaseModel):
    verified: bool | None = None
    accepted: bool | None = None
    premium: int | None = None
    reference: str | None = None
    hour: time | None = None
    address: Address | None = None
    pin: SecretStr | None = None


# Each field as a model might write it, and as it is saved on Monday 4 January 2027.
KINDS = {
    "name": (" Zoë ", "Zoë"),
    "phone": ("four one five 555 0123", "+14155550123"),
    "email": ("Dana at example dot com", "dana@example.com"),
    "day": ("Friday", date(2027, 1, 8)),
    "born": ("13/05/85", date(1985, 5, 13)),
    "hour": ("3:30 pm", time(15, 30)),
    "moment": ("tomorrow at noon", datetime(2027, 1, 5, 12)),
    "service": ("Blow dry", "blow_dry"),
    "cover": ("Full cover", Cover.FULL),
    "tier": ("two", Tier.HIGH),
    "seats": ("one hundred", 100),
    "weight": ("1,200.5", 1200.5),
    "amount": ("$12.50", Decimal("12.50")),
    "agreed": ("No.", False),
    "when": ("ASAP", "asap"),
    "contact": (
        {"Name": "Lee", "phoneNumber": "415 555 0124"},
        Contact(name="Lee", phoneNumber="+14155550124"),
    ),
    "guests": ('[{"name": "Sam", "phone": ""}]', [Contact(name="Sam")]),
    "extras": ("tea", ["tea"]),
    "pin": ("0042", SecretStr("0042")),
    "login": ({"user": "dana", "password": "hunter2"}, Login("dana", SecretStr("hunter2"))),
    "note": ("{{name}}\nnull", "{{name}}\nnull"),
}
SAVED = {name: saved for name, (_, saved) in KINDS.items()}
