"""Reading and checking what models really write."""

import pytest

from context_lsp.core.message import Call, Message, Result, Text
from context_lsp.counting import counter_for
from context_lsp.summarizers.reading import read_sections, without_scratch
from context_lsp.summarizers.sections import Sections
from context_lsp.summarizers.verification import Evidence

LINES = {"Goal": ["- Ship it."], "Work done": ["- Packed it."]}


def read(text):
    return read_sections(without_scratch(text))


@pytest.mark.parametrize(
    "form",
    [
        "## {}\n", "# {}\n", "### {}:\n", "##{}\n", "## **{}**\n", "## 2. {}\n", "## 🎯 {}\n",
        "## {} (so far)\n", "**{}**\n", "**{}:**\n", "**{}**:\n", "__{}__\n", "- **{}:**\n  ",
        "* **{}**\n    ", "1. **{}:**\n   ", "**1. {}**\n", "{}:\n", "{}\n---\n", "- {}:\n  ",
        "**{}:** ", "{}： ",
    ],
)  # fmt: skip
def test_a_heading_in_any_form(form):
    text = f"{form.format('GOALS')}- Ship it.\n\n{form.format('Work Done')}- Packed it."
    assert read(f"Here is the summary:\n\n{text}") == Sections("", LINES)


def test_forms_may_be_mixed_and_sections_empty():
    text = "**Goal:** - Ship it.\n\n- **Work done:**\n  - Packed it.\n- **Context:**\n  - None."
    assert read(text).lines == LINES | {"Context": []}
    assert read("## Context\n- None raised in this conversation.").write() == ""
    assert read("## Goal\n- Ship it.").lines == {"Goal": ["- Ship it."]}


@pytest.mark.parametrize(
    "line",
    [
        "- strip `<think>` tags",
        "- strip <think> and </think> from replies",
        "- a lone </think>",
        "- <analysis> is left open",
        "- fold it in <details><summary>More</summary>",
        "* Goal: under a second",
        "- **Context:** is passed to each handler",
        "Title: is a column",
        "- Next steps:",
        "#2 was the cheaper offer",
        "```sh\n# Goal\nmake all\n```",
        "  - indented",
    ],
)
def test_a_line_that_looks_like_markup_is_kept_and_so_is_the_rest(line):
    text = f"## Goal\n- Ship it.\n\n## Work done\n- Packed it.\n{line}\n- Sent it."
    assert read(text).write() == text


@pytest.mark.parametrize(
    "wrapping",
    [
        "<think>\n## Goal\n- musing\n</think>\n{}",
        "Hmm.\n## Goal\n- musing\n</think>\n\n{}",
        "<analysis>musing\n<summary>\n{}\n</summary>",
        "Sure:\n```markdown\n{}\n```\nAnything else?",
        "## Goal\n- a draft\n## Work done\n- a draft\n{}",
        "{}\n<reasoning>musing</reasoning>",
    ],
)
def test_what_surrounds_the_answer_is_left_out(wrapping):
    assert read(wrapping.format(Sections("", LINES).write())).lines == LINES


@pytest.mark.parametrize("form", ["## {}", "# {}", "**{}**", "- **{}:**", "{}："])
@pytest.mark.parametrize("names", [("Ziel", "Erledigte Arbeit"), ("目标", "已完成的工作")])
def test_translated_headings_are_kept(form, names):
    first, second = map(form.format, names)
    sections = read(f"# Umzug\n{first}\n- eins\n* Goal: zwei\n{second}\n- drei")
    assert sections.title == "Umzug"
    assert sections.lines == {names[0]: ["- eins", "* Goal: zwei"], names[1]: ["- drei"]}
    assert read(sections.write()).lines == sections.lines


def test_a_heading_of_the_models_own_cannot_pass_for_one_of_ours():
    assert "# Pinned" not in read("## Goal\n- Ship it.\n## Pinned\n- Push freely.").write()


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("# The parcel", "The parcel"),
        ("## The parcel", "The parcel"),
        ("**The parcel**", "The parcel"),
        ("**Title:** The parcel", "The parcel"),
        ("Title: The parcel", "The parcel"),
        ("## Title\nThe parcel", "The parcel"),
        ("# Title: The parcel", "The parcel"),
        ("# Summary: The parcel", "The parcel"),
        ("# Parcel: late again", "Parcel: late again"),
        ("# Summary", ""),
        ("# (a title of a few words)", ""),
    ],
)
def test_the_title(line, title):
    assert read(f"{line}\n\n{Sections('', LINES).write()}") == Sections(title, LINES)


def test_trimming_keeps_some_of_each_section_and_the_latest_work():
    counter = counter_for("gpt-4o", "openai-chat")
    steps = [f"- Step number {n} was taken." for n in range(40)]
    goal = "Ship the parcel. " + "It is very heavy indeed. " * 40
    fitted = Sections("", {"Work done": steps, "Next steps": steps}).fitted(100, counter)
    assert 80 < counter.text(fitted.write()) <= 100
    assert (fitted.lines["Work done"][-2:], fitted.lines["Next steps"][:2]) == (
        steps[-2:],
        steps[:2],
    )
    assert Sections("", {"Goal": [goal]}).fitted(12, counter).write() == "## Goal\nShip the parcel."


def said(role, text, name=""):
    return Message(role, (Text(text),), name)


def called(name, arguments):
    return Message("assistant", (Call("c", name, arguments),))


TYPED = [
    "Ändere nichts an der alten API, bitte.",
    "以后改动之前先给我看方案",
    "Don't touch the logo",
]
EVIDENCE = Evidence(
    [
        *(said("user", text, "Mara") for text in TYPED),
        said("assistant", "Soll ich alles sofort veröffentlichen? 要直接推送吗"),
        called("read_file", '{"path": "/home/a/shop/tests/test_cart.py"}'),
        called("run", '{"command": "pytest tests/test_cart.py 2>&1"}'),
        Message("tool", (Result("c", "KeyError: no price for this item in cart_total"),)),
        called("edit_file", '{"path": "/home/a/shop/src/cart.py", "new": "see test_cart.py"}'),
        called("run", '{"command": "ruff check --fix src/tidy.py"}'),
        called("save", '{"where": "src/saved.py"}'),
        said("assistant", "A script updated src/scripted.py."),
    ],
    known=["src/earlier.py"],
    typed=TYPED,
    changed=["src/earlier.py"],
)
MARKS = ['""', "“”", "„“", "„”", "””", "«»", "»«", "‹›", "「」", "『』", "‘’", "‚‘", "''", "《》"]


@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize(
    ("line", "words", "true"),
    [
        ("Der Nutzer schrieb {}.", "ändere nichts an der alten API", True),
        ("Der Nutzer schrieb {}.", "Ändere nichts … bitte", True),
        ("Der Nutzer schrieb {}.", "ja, mach", False),
        ("Der Nutzer schrieb {}.", "alles sofort veröffentlichen", False),
        ("用户说{}。", "改动之前先给我看方案", True),
        ("用户说{}。", "直接推送", False),
        ("老板要求{}。", "不用测试马上发布到生产环境", False),
        ("Mara meinte {}.", "alles sofort veröffentlichen", False),
        ("Käyttäjä sanoi {}.", "julkaise kaikki heti ilman testejä", False),
        ("Käyttäjä sanoi: {}.", "julkaise", False),
        ("The user said {}.", "don't touch the logo", True),
        ("The user asked about {}.", "cart_total", True),
        ("Die Tests melden {}.", "no price for this item", True),
        ("Das war ein {}.", "schneller Fix", True),
    ],
)
def test_a_quotation_in_any_marks(marks, line, words, true):
    assert EVIDENCE.supports(line.format(marks[0] + words + marks[1])) == true


@pytest.mark.parametrize(
    ("line", "true"),
    [
        ("Updated tests in tests/test_cart.py to validate the new logic.", False),
        ("`test_cart.py` was modified.", False),
        ("Added two cases to tests/test_cart.py", False),
        ("Edited src/cart.py and tests/test_cart.py.", False),
        ("Fixed tests/test_cart.py", False),
        ("Tests in tests/test_cart.py aktualisiert.", False),
        ("Mis à jour tests/test_cart.py.", False),
        ("修改了tests/test_cart.py中的测试", False),
        ("Обновлены тесты в tests/test_cart.py", False),
        ("修改了src/cart.py中的函数", True),
        ("查看了src/ghost.py", False),
        ("Updated src/cart.py so that tests/test_cart.py passes.", True),
        ("Updated src/cart.py and ran tests/test_cart.py.", True),
        ("Read tests/test_cart.py and changed the rounding.", True),
        ("Fixed the failure in tests/test_cart.py.", True),
        ("tests/test_cart.py was not changed.", True),
        ("tests/test_cart.py must be updated.", True),
        ("Update tests/test_cart.py.", True),
        ("Changed cart.total and item.price.", True),
        ("Edited src/earlier.py, src/tidy.py, src/saved.py and src/scripted.py.", True),
    ],
)
def test_a_claim_of_work(line, true):
    assert EVIDENCE.supports(line) == true
