"""Finding the HTTP status in what a model's client raised, however a framework has wrapped it."""

from collections.abc import Iterator, Mapping

# As good as an outage: the request reached no model.
_NO_CONNECTION = 503


def statuses(error: BaseException) -> list[tuple[int | None, str]]:
    """The status, if there is one, and the text of `error`, or of each error of a group."""
    # aiohttp's parser calls a response that was cut off a 400, though no server has said so.
    if any(type(link).__module__ == "aiohttp.http_exceptions" for link in _chain(error)):
        return [(None, "")]
    for link in _chain(error):
        if members := getattr(link, "exceptions", None):
            return [found for member in members for found in statuses(member)]
        if isinstance(link, ConnectionRefusedError):
            return [(_NO_CONNECTION, "")]
        if (status := _status(link)) is not None:
            # The store takes UTF-8, and a provider's text may hold half of a surrogate pair.
            return [(status, _text(link).encode(errors="replace").decode())]
    return [(None, "")]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Outermost first. It ends at a cancellation, which says nothing of an error that it cut short."""
    seen = set()
    while isinstance(error, Exception) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _text(error: BaseException) -> str:
    """The response's body, which an error from `raise_for_status` does not quote."""
    try:
        body = error.response.text  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):  # There is none, or it is a stream that was not read.
        return str(error)
    return body if isinstance(body, str) and body else str(error)


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    boto = response.get("ResponseMetadata", {}) if isinstance(response, Mapping) else {}
    found = (
        getattr(error, "status_code", None),
        getattr(response, "status_code", None),
        getattr(error, "status", None),
        getattr(error, "code", None),
        boto.get("HTTPStatusCode"),
    )
    return next((code for code in found if isinstance(code, int) and 100 <= code < 600), None)
