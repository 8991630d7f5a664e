import random

import pytest

from tuffy_tui.core.events import ReasoningDelta, TextDelta, TextWasReasoning
from tuffy_tui.core.reasoning import ReasoningSplitter

HARMONY = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Four."


@pytest.mark.parametrize(
    ("tail", "output", "reasoning", "answer"),
    [
        ("", "<think>\nHm.\n\nYes.\n</think>\n\nFour.", "Hm.\n\nYes.", "Four."),
        ("assistant\n<think>\n", "Hm.</think>Four.", "Hm.", "Four."),
        ("assistant\n<think>\n", "</think>\n\nFour.", "", "Four."),
        ("<think>\n\n</think>\n\n", "Four.", "", "Four."),
        ("<think>\n\n</think>\n\n", "</think>Four.", "", "Four."),
        ("", "<think>a < b, so </thin", "a < b, so </thin", ""),
        ("", "[THINK]Hm.[/THINK]Four.", "Hm.", "Four."),
        ("", "<|channel>thought\nHm.<channel|>Four.", "Hm.", "Four."),
        ("<|start|>assistant", HARMONY, "Hm.", "Four."),
        ("", "Use <think> and </think> tags.", "", "Use <think> and </think> tags."),
        ("", " <b>Four</b>\n", "", " <b>Four</b>\n"),
        ("", "Hm, 2 + 2.\n</think>\n\nFour.", "Hm, 2 + 2.", "Four."),
        ("", "<|channel>thought\n<channel|>Four.<channel|>", "", "Four."),
        ("", "<|channel>thought\nHm.<channel|><|channel>thought\nYes.<channel|>Four.", "Hm.\n\nYes.", "Four."),
        ("", "<|channel|>final <|constrain|>json<|message|>Four.<|end|>", "", "Four."),
        ("", "Four.<|end|><|start|>assistant<|channel|>analysis<|message|>Done.<|end|>", "Done.", "Four."),
        ("", "It ends at `</think>`.\n```\n</think>\n```", "", "It ends at `</think>`.\n```\n</think>\n```"),
        *(("", text, "", text) for text in ("Answer: <think> opens.", "Tags:\n- <think>\n- </think>\nNo more.")),
        ("", "It closes with:\n\n</think>\n\nThat is all.", "", "It closes with:\n\n</think>\n\nThat is all."),
        ("", "[1, 2]", "", "[1, 2]"),
        ("", "<", "", "<"),
    ],
)
def test_reasoning_is_split_from_the_answer_at_any_chunking(tail, output, reasoning, answer):
    rng = random.Random(0)
    for largest in (1, 2, 3, 5, 9, 1000):
        splitter, deltas, rest = ReasoningSplitter(tail), [], output
        while rest:
            size = rng.randint(1, largest)
            deltas += splitter.feed(rest[:size])
            rest = rest[size:]
        deltas += splitter.finish()
        shown = {ReasoningDelta: "", TextDelta: ""}
        for delta in deltas:
            if isinstance(delta, TextWasReasoning):
                shown = {ReasoningDelta: shown[TextDelta].rstrip(), TextDelta: ""}
            else:
                shown[type(delta)] += delta.text
        assert list(shown.values()) == [reasoning, answer]
