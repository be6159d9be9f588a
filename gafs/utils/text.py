"""Escapes users' text for a terminal or a shell, and names parameters as flags."""

import ast
import os
import re
import shlex

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PARAMETER = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")
FLAG_NAMES = {"detect_groups": "groups", "times": "time", "sample_weight": "weights"}


def escape_control_characters(text: str, allowed: str = "") -> str:
    """Escape control characters as `\\x1b`, other than tabs, line feeds and those in `allowed`."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in allowed else ascii(c[0])[1:-1], text)


def quote_shell_word(word: str) -> str:
    """Quote `word` for a command line. Double quotes work in cmd.exe and in a POSIX shell."""
    if re.fullmatch(r"[\w./:@+-]+", word):
        return word
    return shlex.quote(word) if os.name != "nt" and set(word) & set('$`"\\!') else f'"{word}"'


def format_parameters_as_flags(text: str) -> str:
    """Rewrite each `parameter` or `parameter=value` in a library message as the command's flag."""

    def format_flag(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        flag = FLAG_NAMES.get(name, name).replace("_", "-")
        if value in (None, "True", "False"):
            return f"--{'no-' * (value == 'False')}{flag}"
        try:
            parsed = ast.literal_eval(value)
        except ValueError, SyntaxError:  # the value is not a Python literal, so leave it
            return match[0]
        if not isinstance(parsed, list):
            return f"--{flag} {quote_shell_word(str(parsed))}"
        # The command splits a list at commas, and reads a leading dash as another flag.
        words = [quote_shell_word(f'"{w}"' if "," in w else w) for w in map(str, parsed)]
        if any(str(item).startswith("-") for item in parsed):
            return " ".join(f"--{flag}={word}" for word in words)
        return f"--{flag} {' '.join(words)}"

    return _PARAMETER.sub(format_flag, text)
