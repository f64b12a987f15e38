"""What a model's tokens cost: by the suite's own prices, or else by those that ship in genai-prices."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from test_agent.core.library_warnings import without_warnings
from test_agent.core.settings import Model
from test_agent.core.spending import Price, Spent, Tokens, total

if TYPE_CHECKING:
    from test_agent.gateway.exchange import Exchange

_LISTED_AS = {"gemini": "google", "vertex": "google"} | {
    name: name for name in ("anthropic", "openai", "mistral", "openrouter")
}
_ONE_CALL = 100_000  # below the size at which any provider's price steps up


class Prices:
    def __init__(self, model: Model, own: Mapping[str, Price]) -> None:
        self.model, self._own = model, own

    @property
    def known(self) -> bool:
        return self._usd(self.model.name, Tokens(1, 1)) is not None

    def _usd(self, name: str, tokens: Tokens) -> float | None:
        if price := self._own.get(name):
            cached, written = _in_the_cache(tokens)
            writing = price.input if price.cache_written is None else price.cache_written
            of_input = (tokens.input - cached - written) * price.input + cached * price.cached + written * writing
            return (of_input + tokens.output * price.output) / 1e6
        return _listed(self.model.provider, self.model.base_url, name, tokens)

    def of_calls(self, exchanges: "Sequence[Exchange]") -> Spent:
        """Each is priced by the model that it names, since an agent may ask a second one on the side."""
        return total(map(self._of_call, exchanges))

    def _of_call(self, exchange: "Exchange") -> Spent:
        outcome = exchange.outcome
        if not outcome.tokens.total or exchange.is_replayed:
            return Spent()
        usd = self._usd(exchange.model or self.model.name, outcome.tokens)
        silent = exchange.is_silent
        return Spent(outcome.tokens.total, usd or 0.0, silent, silent or usd is None)

    def of_total(self, tokens: int, parts: Tokens | None) -> Spent:
        """An agent's own figure for all its calls, priced as many small ones."""
        calls = tokens // _ONE_CALL + 1
        usd = self._usd(self.model.name, Tokens(*(part // calls for part in parts))) if parts else None
        return Spent(tokens, (usd or 0.0) * calls, unpriced=usd is None)


def _in_the_cache(tokens: Tokens) -> tuple[int, int]:
    """Those read from it and written to it, which together are no more than the input."""
    cached = min(tokens.cached, tokens.input)
    return cached, min(tokens.cache_written, tokens.input - cached)


@lru_cache(maxsize=4096)
def _listed(provider: str, base_url: str | None, name: str, tokens: Tokens) -> float | None:
    from genai_prices import Usage, calc_price  # it updates over the network only when it is told to

    cached, written = _in_the_cache(tokens)
    usage = Usage(
        input_tokens=tokens.input, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=tokens.output
    )
    with without_warnings():
        if base_url and provider not in _LISTED_AS:
            with suppress(LookupError, ValueError):
                return float(calc_price(usage, name, provider_api_url=base_url).total_price)
        with suppress(LookupError, ValueError):
            # Without a provider, the model's name alone decides, as it must for a proxy of one's own.
            return float(calc_price(usage, name, provider_id=_LISTED_AS.get(provider)).total_price)
    return None
