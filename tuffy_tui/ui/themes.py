"""Tuffy's own themes. The first is the default."""

from dataclasses import replace

from textual.theme import BUILTIN_THEMES, Theme

THEMES = (
    Theme(
        "tuffy-dark",
        primary="#6ea8fe",
        secondary="#6c7a96",
        accent="#c792ea",
        warning="#e8b45c",
        error="#f0717b",
        success="#86c98b",
        foreground="#dadee6",
        background="#14161b",
        surface="#1c1f27",
        panel="#262a35",
    ),
    Theme(
        "tuffy-light",
        primary="#1f5fc4",
        secondary="#6c7a96",
        accent="#8a3fb8",
        warning="#9a6200",
        error="#c22f3d",
        success="#24783a",
        foreground="#14171d",
        background="#fbfbf9",
        surface="#f0f0ed",
        panel="#e3e4e3",
        dark=False,
    ),
    # Most terminals' plain blue and red are too dark to read on black, and Textual's accent is its colour for success.
    replace(
        BUILTIN_THEMES["ansi-dark"],
        primary="ansi_bright_blue",
        secondary="ansi_blue",
        accent="ansi_bright_magenta",
        error="ansi_bright_red",
    ),
)
