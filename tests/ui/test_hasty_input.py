"""Clicks and keys that come before the screen has caught up with the last ones."""

import asyncio
from pathlib import Path

import pytest
from rich.style import Style
from textual import events

from tests.support.library import shelved
from tests.support.sessions import open_store
from tests.support.textual_internals import pass_on_while_palette_opens, start_search
from tests.support.user import running
from tests.support.workspaces import put
from tuffy_tui.app import startup
from tuffy_tui.core.events import Notice
from tuffy_tui.ui.composer.composer import Composer
from tuffy_tui.ui.saved_chats.browser import ChatsDialog


def mouse(kind, x, y):
    return kind(None, x, y, 0, 0, 1, False, False, False, x, y)


async def test_a_double_click_beside_the_palette_closes_it(server):
    async with running() as user:
        await user.press("ctrl+p")
        await user.sees("/help")
        for kind in (events.MouseDown, events.MouseUp) * 2:
            user.app.post_message(mouse(kind, 0, 39))
        await user.until(lambda: user.app.screen is user.view)
        await user.ask("Still there?")
        await user.sees("Fine.")


async def test_a_press_on_a_toast_that_has_just_gone_selects_nothing(server):
    async with running() as user:
        user.view.toast("Passing news. " * 20)
        await user.sees("Passing news")
        place = user.place_of("Passing news")
        with user.app.batch_update():  # It holds back the next layout.
            await user.view.query_one("Toast").remove()
            await user.app.on_event(mouse(events.MouseDown, *place))
        assert not user.view.get_selected_text()


async def test_paging_in_a_list_that_has_no_area_yet_does_nothing(server):
    async with running() as user:
        await user.press("ctrl+p")
        await user.sees("/help")
        commands = user.app.screen.query_one("CommandList")
        commands.display = False
        await user.until(lambda: not commands.scrollable_content_region)
        commands.set_options(["one", "two"])
        commands.highlighted = 1
        commands.action_page_up()
        assert commands.highlighted == 1
        commands.display = True
        await user.until(lambda: commands.scrollable_content_region)
        commands.action_page_up()
        assert commands.highlighted == 0


async def test_a_search_in_a_palette_that_is_being_taken_down_is_no_crash(server):
    async with running() as user:
        await user.press("ctrl+p")
        await user.sees("/help")
        palette = user.app.screen
        await palette.query_one("CommandList").remove()
        search = start_search(palette)
        await user.until(lambda: search.is_finished)
        assert (search.error, user.app.return_code) == (None, None)


async def test_a_click_on_a_row_that_has_just_gone_does_nothing(server):
    async with running() as user:
        await user.press("ctrl+p")
        await user.sees("/help")
        commands, click = user.app.screen.query_one("CommandList"), mouse(events.Click, 0, 0)
        click.style = Style(meta={"option": commands.option_count})
        commands.post_message(click)
        await user.press("escape")
        await user.ask("Still there?")
        await user.sees("Fine.")


async def test_a_quit_while_a_dialog_opens_is_no_crash(server):
    async with running() as user:
        user.view.open_dialog(dialog := ChatsDialog(user.view.context))
        user.app.exit()
        await user.until(lambda: dialog.is_mounted)
        assert not dialog.query("#scope-all")
    assert user.app.return_code == 0


async def test_a_key_that_the_chat_passes_on_does_not_reach_a_palette_that_is_opening(server):
    async with running() as user:
        await pass_on_while_palette_opens(user.app, events.Key("shift+home", None))
        await user.sees("/help")


async def test_a_command_that_comes_before_a_resumed_chat_is_open_leaves_no_chat_at_work(server, monkeypatch):
    shelved("Earlier", "Hello", "Hi.")
    may_open, at_launch = asyncio.Event(), startup.history_at_launch

    async def slowly(*arguments):
        await may_open.wait()
        return await at_launch(*arguments)

    monkeypatch.setattr(startup, "history_at_launch", slowly)
    async with running(resume_latest=True, wait=False) as user:
        await user.send("/model beta")
        await user.send("/retry")
        await user.until(lambda: user.chat.waiting)
        may_open.set()
        await user.sees("Hi.", "● beta", "/retry came before the chat was open")
        assert not user.chats.background


async def test_a_click_outside_a_window_that_has_shrunk_leaves_a_dialog_open(server):
    async with running() as user:
        await user.press("f1")
        await user.sees("Going back")
        user.app.screen.on_click(mouse(events.Click, 500, 500))
        assert user.app.screen is not user.view


@pytest.mark.parametrize("way", ["to the screen", "back to the box", "in a goal"])
async def test_words_on_their_way_outlive_a_quit(server, way):
    async with running() as user:
        await user.paste({"to the screen": "Keep this", "in a goal": "/goal Keep this"}.get(way, "Go"))
        user.view.disable_messages(events.Callback, Composer.Changed)  # As if the quit overtook the screen's queue.
        if way == "to the screen":
            user.view.composer.submit()
            assert user.draft == ""
        elif way == "back to the box":
            user.chat.draft.put_back("Keep this")
            assert user.draft == "Keep this\n\nGo"
    with open_store() as store:
        sent = store.recent_prompts(9)
    async with running(resume_latest=bool(sent)) as user:
        assert " ".join([user.draft, *sent]).count("Keep this") == 1


async def test_words_that_come_back_after_the_box_has_gone_outlive_the_quit(server):
    async with running() as user:
        await user.paste("Typed")
        await user.view.composer.remove()
        user.chat.draft.put_back("Came back")
    async with running() as user:
        assert user.draft == "Came back\n\nTyped"


async def test_a_frame_between_a_removal_and_the_next_layout_leaves_the_widget_out(server):
    async with running() as user:
        await user.paste("Typed")
        await user.sees("Typed")
        await user.view.composer.remove()
        assert "Typed" not in user.app.export_screenshot()


async def test_a_key_for_a_widget_that_is_being_removed_holds_up_no_others(server):
    async with running() as user:
        await user.press("ctrl+f")
        await user.sees("Find in this chat")
        field = user.app.focused
        field.remove()
        in_one_packet(user, ["enter", "f1"])
        await user.sees("Going back", seconds=10)


def in_one_packet(user, *inputs):
    """As a slow link delivers them. A list holds keys, and a string is pasted."""
    for each in inputs:
        for event in [events.Key(key, None) for key in each] if isinstance(each, list) else [events.Paste(each)]:
            user.app.post_message(event)


@pytest.mark.parametrize("new_chat", [[["ctrl+n"]], ["/new", ["enter"]]], ids=["key", "command"])
@pytest.mark.parametrize("is_sent", [False, True], ids=["draft", "sent"])
async def test_words_right_behind_a_new_chat_belong_to_it(server, new_chat, is_sent):
    async with running() as user:
        await user.ask("First")
        old = user.chat
        count = len(old.history.entries)
        in_one_packet(user, *new_chat, "Second", ["enter"] * is_sent)
        await user.until(lambda: user.chat is not old)
        await user.sees("Second", *["Fine."] * is_sent, seconds=5)
        assert (user.draft, old.draft.text, len(old.history.entries)) == ("" if is_sent else "Second", "", count)


async def test_words_right_behind_the_key_for_a_dialog_go_into_its_field(server):
    async with running() as user:
        in_one_packet(user, ["ctrl+r"], "rivers")
        await user.sees("rivers", seconds=5)
        assert (user.app.screen.query_one("Input").value, user.draft) == ("rivers", "")


async def test_input_that_was_queued_behind_a_quit_is_no_crash(server):
    async with running() as user:
        pass
    for event in (events.Key("ctrl+q", None), events.Paste("late"), mouse(events.MouseDown, 0, 0)):
        await user.app.on_event(event)
    assert (user.app.screen_stack, user.app.return_code or 0) == ([], 0)


async def test_an_import_that_ends_after_a_quit_draws_nothing(server):
    async with running(size=(160, 40)) as user:
        pass
    user.view.reread_store()


async def test_words_and_a_mention_typed_before_the_launch_has_ended_are_all_taken(server, monkeypatch):
    Path("notes.md").write_text("Early.")
    monkeypatch.setattr("tuffy_tui.ui.app.SECONDS_FOR_EARLY_KEYS", 3600)
    async with running(wait=False) as user:
        await user.press("R", "pageup", "ctrl+end")
        await user.paste("ead ")
        assert (user.draft, user.view.has_attacher) == ("Read ", False)
        await user.paste("@notes.md ")
        await user.app.start_work()
        await user.until(lambda: user.attached)
        assert (user.draft, [each.name for each in user.attached]) == ("Read @notes.md ", ["notes.md"])


async def test_a_chat_that_opens_while_the_app_quits_draws_nothing(server):
    async with running() as user:
        view, chat = user.view.transcript, user.chat
    items = list(view.items)
    view.show_chat(chat)
    chat.emit(Notice("Too late."))
    assert (view.is_attached, view.items) == (False, items)


async def test_a_command_that_is_slow_to_stop_outlives_a_quit(server, monkeypatch):
    put(Path.home() / ".agents/commands/go.md", "Go $ARGUMENTS")
    has_begun = asyncio.Event()

    async def slowly(*_):
        has_begun.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.2)

    monkeypatch.setattr("tuffy_tui.app.command_expansion.Expansion.message", slowly)
    async with running() as user:
        await user.send("/go far away")
        await has_begun.wait()
    async with running() as user:
        assert user.draft == "/go far away"


@pytest.mark.parametrize("line", ["/system", "/system Be brief.", "/rewrite", "/summary"])
async def test_no_edit_starts_in_a_chat_that_is_being_left(server, monkeypatch, line):
    may_open, saved_history = asyncio.Event(), startup.saved_history

    async def slowly(*arguments):
        await may_open.wait()
        return await saved_history(*arguments)

    shelved("Earlier", "Hello", "Hi.")
    with open_store() as store:
        (earlier,) = store.sessions()
    monkeypatch.setattr(startup, "saved_history", slowly)
    async with running() as user:
        await user.ask("Hello")
        user.chats.open(earlier.id)
        await user.send(line)
        await user.sees("Another chat is opening")
        assert (user.app.screen, user.draft) == (user.view, line)
        may_open.set()
        await user.sees("Hi.")
        assert user.draft == line
