"""The `fetch_url` tool."""

import asyncio
import re
from contextlib import suppress

import httpx

from tuffy_tui.text.encoding import decode_file, is_binary
from tuffy_tui.text.formatting import encodable, one_line, short_count, short_size
from tuffy_tui.tools.base import Access, Arguments, Output, ToolContext, ToolError
from tuffy_tui.tools.web.download import MOST_BYTES, Download, download

_MOST_REDIRECTS = 5
# In a shorter result, the URLs of links would crowd out the text.
_ROOM_FOR_LINKS = 10_000
_HOST = re.compile(r"[\w.:-]+")
_BARE_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)")


async def fetch_url(arguments: Arguments, job: ToolContext) -> Output:
    written = arguments["url"].strip()
    url = first = _checked(f"https://{written}" if _BARE_HOST.match(written) else written)
    for _ in range(_MOST_REDIRECTS + 1):
        await job.permit(Access("fetch", str(url)))
        page = await download(url)
        if page.response.next_request is None:
            break
        url = _checked(str(page.response.next_request.url))
    else:
        raise ToolError(f"{first.host} redirects more than {_MOST_REDIRECTS} times.", kind="network")
    if not page.response.is_success:
        status = page.response.status_code
        answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        raise ToolError(f"{url.host} answered {answer}.", kind="http")
    text = await asyncio.to_thread(_text_of, page, job.room >= _ROOM_FOR_LINKS)
    notes = [f"[Redirected to {one_line(str(url))}]"] if url != first else []
    notes += [f"[Only the first {short_size(MOST_BYTES)} were fetched.]"] if page.is_cut else []
    body = text if text.strip() else "[The page has no text. It may need JavaScript.]"
    return Output("\n".join([*notes, body]), outcome=f"{short_count(len(text))} characters")


def _checked(written: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(written)
        if url.userinfo:
            raise ToolError("A URL with a user name or password is not fetched.", kind="invalid_arguments")
        if url.scheme in ("http", "https") and _HOST.fullmatch(url.host) and 0 <= (url.port or 0) < 2**16:
            return url
    raise ToolError(f"{one_line(written, 80)!r} is not an http or https URL.", kind="invalid_arguments")


def _text_of(page: Download, with_links: bool) -> str:
    declared = None
    with suppress(LookupError, ValueError):
        declared = page.body.decode(page.response.charset_encoding or "", "replace").removeprefix("\ufeff")
    if is_binary(page.body) if declared is None else "\0" in declared:
        raise ToolError("That is binary data, not a page or text.", kind="binary")
    is_unlabelled_html = not page.media_type and page.body.lstrip()[:14].lower().startswith((b"<!doctype h", b"<html"))
    if page.media_type in ("text/html", "application/xhtml+xml") or is_unlabelled_html:
        return _markdown(declared or page.body, str(page.response.url), with_links)
    return encodable(declared or decode_file(page.body))


def _markdown(html: str | bytes, url: str, with_links: bool) -> str:
    """The page's article as Markdown, or all its text if it has none. Given bytes, trafilatura detects the encoding."""
    import trafilatura

    article = trafilatura.extract(html, url, output_format="markdown", include_links=with_links)
    # trafilatura does not recognise a bare fragment as HTML.
    whole = f"<html><body>{html if isinstance(html, str) else decode_file(html)}</body></html>"
    return article or trafilatura.html2txt(html) or trafilatura.html2txt(whole)
