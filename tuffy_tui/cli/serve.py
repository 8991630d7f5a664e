"""`tuffy serve`."""

import asyncio
import os
from argparse import Namespace

from tuffy_tui.cli.console import current_folder, tell
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.paths import Paths
from tuffy_tui.server.access import KEY_VARIABLE
from tuffy_tui.server.run import listen, run_server


def serve(arguments: Namespace, paths: Paths) -> None:
    launch = LaunchOptions(current_folder(), context=arguments.context, incognito=arguments.incognito)
    key = os.environ.get(KEY_VARIABLE, "").strip()
    with listen(arguments.host, arguments.port, key) as listener:
        asyncio.run(run_server(listener, key, launch, tell))
