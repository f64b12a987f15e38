import pytest

from test_agent.matchers.bot_wall import is_wall

WIDGET = '<div class="g-recaptcha" data-sitekey="x"></div>'
PAGES = {
    "<title>Just a moment...</title><script>" + "x;" * 5000 + "</script>": True,
    "<h1>shop.test</h1><p>Verify you are human by completing the action below.": True,
    "<p>Our systems have detected unusual traffic from your computer network.<input name=captcha>": True,
    f"<h1>One more step</h1><form>{WIDGET}<button>Go</button></form>": True,
    "<h1>How CAPTCHAs work</h1><p>Sites ask you to verify you are human. " + "It is a long story. " * 80: False,
    "<article><p>Are you a robot? A short note on CAPTCHAs.</article>": False,
    "<h1>CAPTCHAs explained</h1><p>You have seen “Verify you are human” before.": False,
    f"<h1>Contact us</h1><form><input name=mail><textarea></textarea>{WIDGET}</form>": False,
    "<title>Just a moment of your time</title><p>A survey.": False,
    "<![broken": False,
}


@pytest.mark.parametrize(("html", "expected"), PAGES.items(), ids=range(len(PAGES)))
def test_a_wall_and_what_only_looks_like_one(html, expected):
    assert is_wall(html, {}) == expected


def test_a_header_says_so_whatever_the_page_does():
    assert is_wall("", {"cf-mitigated": "challenge"})
