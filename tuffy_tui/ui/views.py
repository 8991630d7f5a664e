"""The dialog for each thing that a command can ask to show. Each is imported when it is first needed."""

from tuffy_tui.app.commands import views
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.importing import ChatImport
from tuffy_tui.ui.dialog import Dialog, TableDialog
from tuffy_tui.ui.tools.dialogs import DiffDialog, ExcerptDialog, MenuDialog
from tuffy_tui.ui.transcript.dialogs import ContextDialog, SummaryDialog, SystemPromptDialog


def dialog_for(view: views.View, context: CommandContext) -> Dialog:
    match view:
        case views.Menu():
            return MenuDialog(view)
        case views.Table():
            return TableDialog(view)
        case views.Diff():
            return DiffDialog(*view)
        case views.Excerpt():
            return ExcerptDialog(view)
        case views.NextRequest():
            return ContextDialog(view)
        case views.SummaryEditor():
            return SummaryDialog(*view)
        case views.SystemPromptEditor():
            return SystemPromptDialog(view)
        case views.Alternatives() | views.ReplyEditor():
            from tuffy_tui.ui.transcript.token_dialogs import AlternativesDialog, ReplyDialog

            return AlternativesDialog(view) if isinstance(view, views.Alternatives) else ReplyDialog(view)
        case views.ModelOptions():
            from tuffy_tui.ui.model_picker.options import OptionsDialog

            config = context.chat.config
            return OptionsDialog(view.details, config.paths, config.own.get("context"), view.on_saved)
        case views.ConnectForm():
            from tuffy_tui.ui.model_picker.connect import ConnectDialog

            return ConnectDialog(context.chat, view.address)
        case views.Browser():
            return _browser(view, context)
        case ChatImport():
            from tuffy_tui.ui.saved_chats.importing import ImportDialog

            return ImportDialog(view)


def _browser(view: views.Browser, context: CommandContext) -> Dialog:
    if view.of == "models":
        from tuffy_tui.ui.model_picker.dialog import ModelsDialog

        return ModelsDialog(context.chat, context.downloads, view.query)
    if view.of == "memories":
        from tuffy_tui.ui.memory.browser import MemoryDialog

        return MemoryDialog(context, view.query)
    from tuffy_tui.ui.saved_chats.browser import ChatsDialog

    return ChatsDialog(context)
