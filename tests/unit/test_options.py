"""No option is dropped without a word."""

import pytest
import typer
from running import run

from priorplan.plugin.cli import app


def single_valued(command, words=()):
    for name, below in getattr(command, "commands", {}).items():
        yield from single_valued(below, (*words, name))
    yield from ((words, each) for each in command.params if each.param_type_name == "option" and not each.multiple)


def test_every_command_refuses_an_option_that_is_given_twice():
    options = list(single_valued(typer.main.get_command(app)))
    assert len(options) > 100
    for words, option in options:
        spellings = option.opts[0], [*option.opts, *option.secondary_opts][-1]  # --out and -o, --x and --no-x
        typed = [word for spelling in spellings for word in ([spelling] if option.is_flag else [spelling, "1"])]
        assert run(*words, *typed).is_refusal(option.opts[0], "twice")


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "case", "--model=a", "-o", "out", "--model", "b"),
        ("library", "tag", "plans", "P1", "--tag", "kind=pareto", "--tag", "Kind =clinical"),
        ("train", "plans", "-o", "model", "--option", "neighbours=3", "--option", "neighbours=5"),
    ],
)
def test_a_setting_that_is_given_twice_is_refused(arguments):
    assert run(*arguments).is_refusal("twice")


def test_a_value_that_reads_like_an_option_is_no_second_one(tmp_path):
    assert run("model", "retire", tmp_path / "absent", "--by", "--by", "--reason", "--by").is_refusal("absent")
