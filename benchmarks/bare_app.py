"""The baseline: Textual with one TextArea and nothing else."""

from textual.app import App
from textual.widgets import TextArea


class Bare(App):
    def compose(self):
        yield TextArea()


if __name__ == "__main__":
    Bare().run()
