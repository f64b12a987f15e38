"""Texts that look like given ones, and that no page holds and no model can know."""

import re
import unicodedata
from random import Random

_VOWELS, _CONSONANTS = "aeiou", "bdfgklmnprstv"


def made_up(text: str, random: Random) -> str:
    """With another last digit, or else with other letters. Only a text with neither stays as it is."""
    digits = list(re.finditer("[0-9]", text))
    return with_another_digit(text, len(digits) - 1, random) if digits else with_other_letters(text, random)


def with_another_digit(text: str, number: int, random: Random) -> str:
    """`number` counts its digits, from 0."""
    at = list(re.finditer("[0-9]", text))[number].start()
    return text[:at] + random.choice("123456789".replace(text[at], "")) + text[at + 1 :]


def with_other_letters(text: str, random: Random) -> str:
    """It can still be spoken. In a text with Latin letters only those change, so that its encoding can spell it."""
    if re.search("[A-Za-z]", text):
        return re.sub("[A-Za-z]", lambda found: _another_latin(found[0], random), text)
    letters = sorted(set(filter(str.isalpha, text)))
    return text.translate({ord(letter): _another_of_its_script(letter, random) for letter in letters})


def _another_latin(letter: str, random: Random) -> str:
    alike = _VOWELS if letter.lower() in f"{_VOWELS}y" else _CONSONANTS
    other = random.choice(alike.replace(letter.lower(), ""))
    return other.upper() if letter.isupper() else other


def _another_of_its_script(letter: str, random: Random) -> str:
    near = (chr(ord(letter) + step) for step in range(-8, 9) if step)
    return random.choice([each for each in near if unicodedata.category(each) == unicodedata.category(letter)] or "x")


def made_up_name(random: Random) -> str:
    """As a bundler makes them of classes and ids."""
    return f"{random.choice(_CONSONANTS)}{random.getrandbits(32):08x}"
