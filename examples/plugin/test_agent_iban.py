"""The assertion `iban`: the output has an account number of this country, and its check digits are right."""

import re

from test_agent.plugin import AssertionInput, Failed, Passed, Register, hookimpl


def iban(check: AssertionInput) -> Passed | Failed:
    numbers = re.findall(rf"\b{re.escape(check.expected)}\d\d(?: ?[A-Z\d]{{4}})+(?: ?\d{{1,3}})?\b", check.text)
    if not numbers:
        return Failed(f"the output has no IBAN that starts with {check.expected}")
    for number in numbers:
        if not _is_valid(number.replace(" ", "")):
            return Failed(f"{number} has wrong check digits")
    return Passed()


def _is_valid(number: str) -> bool:
    """ISO 13616: with its first four characters last, and A to Z as 10 to 35, it is 1 modulo 97."""
    return int("".join(str(int(each, 36)) for each in number[4:] + number[:4])) % 97 == 1


@hookimpl
def register_assertions(register: Register) -> None:
    register("iban", iban)
