"""The transcript's rows for entries that are not messages."""

from collections.abc import Sequence

from tuffy_tui.context.prompts import files_shown_in
from tuffy_tui.context.recalled import about_the_user, amounts, lasting_facts_in
from tuffy_tui.core.compaction_text import MARKERS, compaction_line
from tuffy_tui.core.entries import (
    Body,
    Cited,
    Compaction,
    Entry,
    Goal,
    Judged,
    Profiled,
    Prompt,
    Recalled,
    Retrieved,
    Setup,
    Switch,
    Think,
    ToolsOff,
    Undone,
    WorkReport,
)
from tuffy_tui.core.events import Notice
from tuffy_tui.core.tool_text import SENT_BACK, work_line
from tuffy_tui.text.formatting import counted, listed, one_line
from tuffy_tui.ui.transcript.items import FoldItem, Item, NoticeItem, WorkItem
from tuffy_tui.ui.transcript.sources import SourcesItem, retrieved_item


class SettingItem(FoldItem):
    """A change to a `setting`. Of several to the same one in a row, only the last is shown."""

    def __init__(self, setting: str, marker: str, heading: str) -> None:
        super().__init__(marker, heading)
        self.setting = setting


def replaces(item: Item | None, earlier: Sequence[Item]) -> bool:
    last = earlier[-1] if earlier else None
    return isinstance(item, SettingItem) and isinstance(last, SettingItem) and item.setting == last.setting


def redo_note(body: Body) -> Item:
    """The note, with a link that reverses it, for the undo, edit or clearing that a branch ends on."""
    heading, label = "Cleared. The earlier chat is kept as a branch", "bring it back"
    if isinstance(body, Undone):
        names = listed(body.restored)
        heading, label = "Undid a turn" + (names and f", and restored {names}"), "redo"
        if body.is_edit:
            heading = "Editing your message below. Sending it starts a branch" + (names and f". Restored {names}")
            label = "cancel (esc)"
    item = FoldItem("↶", heading)
    item.actions = [(label, "/redo")]
    return item


def note_for(body: Body) -> Item | None:
    match body:
        case Setup():
            tools = "".join(f"\n\n{tool.name}: {tool.description}\n{tool.parameters}" for tool in body.tools)
            heading = f"System prompt and {counted(len(body.tools), 'tool')}" if tools else "System prompt"
            return FoldItem("◇", heading, body.system + tools)
        case Prompt(kind="goal" | "feedback" | "fresh" | "nudge" | "schema"):
            sent = "\n\n".join([*(note.text for note in body.notes), body.text])
            files = ", ".join(files_shown_in([Entry(body)]))
            heading = SENT_BACK.get(body.kind, "Sent back to work") + (files and f", with {files}")
            return FoldItem("◎" if body.kind == "goal" else "↪", heading, sent)
        case WorkReport(check_passed=passed):
            report = WorkItem({True: "✓", False: "✕", None: "±"}[passed], work_line(body))
            report.buttons = [("diff", "/diff")] if body.changed else []
            return report
        case Prompt(text) if text:
            return FoldItem("↪", "Asked to continue", body.text)
        case Goal(criteria):
            return FoldItem("◎", "Working towards that goal" if criteria else "The goal is cleared")
        case Judged("paused", reason):
            return NoticeItem(Notice(reason, "The goal waits for your next message. /goal clear ends it.", "warning"))
        case Judged(verdict, reason):
            return FoldItem("◎", f"Goal {'met' if verdict == 'met' else 'not met yet'}: {reason}")
        case Undone(restored) if restored:
            return FoldItem("↶", f"Undid a turn, and restored {listed(restored)}")
        case Profiled(profile):
            return FoldItem("◇", f"Profile: {profile}")
        case ToolsOff(names):
            return SettingItem("tools", "◇", f"Tools that are off: {', '.join(names)}" if names else "All tools are on")
        case Switch():
            return SettingItem("model", "⇄", f"Switched to {body.model}")
        case Think(setting):
            return FoldItem("◇", f"Reasoning: {'as the model prefers' if setting == 'default' else setting}")
        case Compaction():
            files = "".join(f"\n\nPut back: {file.path}" for file in body.files)
            text = "" if body.tier == "clear" else body.summary + files
            return FoldItem(MARKERS.get(body.tier, "◆"), compaction_line(body), text)
        case Retrieved(prompt) if prompt:
            return retrieved_item(body)
        case Cited(sources):
            return SourcesItem(sources)
        case Recalled() if facts := lasting_facts_in(body):
            return FoldItem("↺", f"About you: {one_line(' '.join(facts), 70)}", about_the_user(facts))
        case Recalled(_, passages, memories) if passages or memories:
            detail = " from earlier in this chat" if passages else f": {one_line(memories[0].removeprefix('- '), 60)}"
            heading = f"Recalled {amounts(len(memories), len(passages))}{detail}"
            return FoldItem("↺", heading, "\n".join([*memories, *passages]))
    return None
