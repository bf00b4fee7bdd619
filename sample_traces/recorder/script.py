"""A library's help desk: what the user says, what the model replies, and so what the views must show."""

from typing import NamedTuple


class Call(NamedTuple):
    name: str
    arguments: dict | None
    result: str | None
    """None for a tool that raises."""


class Reply(NamedTuple):
    text: str | None = None
    calls: tuple[Call, ...] = ()
    fails: bool = False


def find(title):
    return Call("find_book", {"title": title}, f"{title} is on shelf {len(title)}")


def renew(loan, weeks):
    return Call("renew_loan", {"loan": loan, "weeks": weeks}, None if loan == "L-9" else f"{loan} renewed")


PASS_ON = Call("pass_on", None, "")
"""Stands for whichever tool the framework offers for reaching the fines agent."""
FINE = "Card C-4 owes 2.50 EUR."

TURNS = [
    ("Hello", [Reply("Hello! How can I help?")]),
    ("Do you have Solaris?", [Reply("Let me look.", (find("Solaris"),)), Reply("Yes, on shelf 7.")]),
    (
        "And 雪国, Emma and Ulysses?",
        [Reply(None, (find("雪国"), find("Emma"), find("Ulysses"))), Reply("All three 📚")],
    ),
    ("continue", [Reply("That is all.")]),
    ("continue", [Reply("That is all.")]),
    (
        "Renew L-9, or else L-2.",
        [Reply(None, (renew("L-9", 2),)), Reply(None, (renew("L-2", 2),)), Reply("L-2 it is.")],
    ),
    ('[{"a prompt": "that looks like JSON"}]', [Reply('{"and": "an answer too"}')]),
    ("Is 1984 in?", [Reply(None, (find("1984"),)), Reply(fails=True)]),
    ("Try Dune instead.", [Reply(None, (find("Dune"),)), Reply("Dune is on shelf 4.")]),
    (
        "What do I owe on card C-4?",
        [Reply(None, (PASS_ON,)), Reply(None, (Call("look_up_fine", {"card": "C-4"}, "2.50 EUR"),)), Reply(FINE)],
    ),
]
# A second visitor opens with the same words, and must get a conversation of their own.
CONVERSATIONS = {
    "desk-1": TURNS,
    "desk-2": [TURNS[0], ("When do you close?", [Reply("At six.")])],
}

# The model refuses this visit's first request with a 429, and the client tries again.
SHORT_VISIT = [
    ("Do you have Solaris and Emma?", [Reply("Let me look.", (find("Solaris"), find("Emma"))), Reply("Both are in.")]),
    ("Renew L-9.", [Reply(None, (renew("L-9", 2),)), Reply("Sorry, it is reserved.")]),
]
LONG, SHORT = "help-desk", "short-visit"
ABOUT = {
    LONG: "The help desk of recorder/script.py, streamed: twelve turns, a failed tool, a failed model call.",
    SHORT: "The short visit of recorder/script.py: two turns, a retried request, parallel tools, a failed tool.",
}
CACHED, REASONED = 64, 3
"""How many of each reply's input tokens were read from the cache, and how many of its output tokens were reasoning."""


def conversations(hands_off):
    """An agent that calls the fines agent as a tool gets the last word. One that hands off does not."""
    closing = [] if hands_off else [Reply("You owe 2.50 EUR.")]
    return {
        name: [(prompt, replies + closing * (replies[-1].text == FINE)) for prompt, replies in turns]
        for name, turns in CONVERSATIONS.items()
    }


def usage(number):
    """The input and output tokens of the model's nth reply."""
    return 100 + 17 * number, 5 + number
