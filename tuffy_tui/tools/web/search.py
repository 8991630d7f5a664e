"""Searching the web, through the user's SearXNG or else the engines that ddgs knows."""

import asyncio
import json
from typing import NamedTuple

import httpx

from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.tools.base import Access, Arguments, Output, ToolContext, ToolError
from tuffy_tui.tools.web.download import download

_FEWEST_RESULTS, _MOST_RESULTS, _ROOM_FOR_EACH = 3, 8, 500
_SECONDS = 30.0


class _Result(NamedTuple):
    title: str
    url: str
    snippet: str


async def web_search(arguments: Arguments, job: ToolContext) -> Output:
    if not (query := arguments["query"].strip()):
        raise ToolError("query is empty.", "Give the words to search for.", kind="invalid_arguments")
    await job.permit(Access("search", query))
    count = min(max(job.room // _ROOM_FOR_EACH, _FEWEST_RESULTS), _MOST_RESULTS)
    address = job.settings.search_url
    found = await (_ask_searxng(address, query) if address else _ask_ddgs(query, count))
    entries = [
        f"{one_line(result.title, 100)}\n{one_line(result.url, 2000)}\n{one_line(result.snippet, 250)}".strip()
        for result in found
        if result.url
    ][:count]
    return Output("\n\n".join(entries) or "No results.", outcome=counted(len(entries), "result"))


async def _ask_searxng(address: str, query: str) -> list[_Result]:
    remedy = "The user should check search_url, and that this SearXNG allows the JSON format."
    try:
        base = httpx.URL(address)
        url = base.copy_with(path=f"{base.path.rstrip('/').removesuffix('/search')}/search")
        page = await download(url.copy_merge_params({"q": query, "format": "json"}))
        if not page.response.is_success:
            raise ToolError(f"The search server answered {page.response.status_code}.", remedy, kind="http")
        if not (results := (answer := json.loads(page.body))["results"]) and answer.get("unresponsive_engines"):
            raise _no_answer("the server's search engines did not respond")
        return [_Result(*(str(each.get(key) or "") for key in ("title", "url", "content"))) for each in results]
    except (httpx.InvalidURL, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ToolError("search_url gave no list of results.", remedy) from error


def _no_answer(why: str) -> ToolError:
    return ToolError(f"The search brought nothing: {why}.", "It does not show that nothing exists.", kind="network")


async def _ask_ddgs(query: str, count: int) -> list[_Result]:
    try:
        async with asyncio.timeout(_SECONDS):
            return await asyncio.to_thread(_scrape, query, count)
    except TimeoutError as error:
        raise ToolError(f"The search took more than {_SECONDS:g} seconds.", kind="timeout") from error


def _scrape(query: str, count: int) -> list[_Result]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        results = DDGS().text(query, max_results=count)
    except DDGSException as error:
        if str(error).startswith("No results"):  # ddgs says the same when every engine has refused it.
            raise _no_answer("the search engines may have blocked it") from error
        raise ToolError(f"The search failed: {one_line(str(error), 120).rstrip('.')}.", kind="network") from error
    return [_Result(*(str(each.get(key) or "") for key in ("title", "href", "body"))) for each in results]
