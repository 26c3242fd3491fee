"""Exported code in SpeechBrain's style, by the tool and the settings that they use."""

import subprocess
import sys
import tokenize
from pathlib import Path

from slurpfood_prep.errors import refuse

SETTINGS = Path(__file__).with_name("templates") / "speechbrain_ruff.toml"
COLUMNS = 80


def format_as_speechbrain(folder: Path) -> None:
    """Sort and prune the imports of a recipe's files, and wrap them to 80 columns."""

    def ruff(*arguments: str) -> list[str]:
        command = [sys.executable, "-m", "ruff", *arguments, f"--config={SETTINGS}", "--no-cache"]
        # From above, or the recipe's own modules would be sorted as first-party.
        done = subprocess.run(
            [*command, "--quiet", folder.name], cwd=folder.parent, capture_output=True, text=True
        )
        return (done.stdout + done.stderr).splitlines() if done.returncode else []

    for path in folder.glob("*.py"):
        path.write_text(_with_comments_above(path.read_text("utf-8")), "utf-8")
    problems = ruff("check", "--fix", "--output-format=concise") or ruff("format")
    refuse("The copied code would not run", problems)


def _with_comments_above(code: str) -> str:
    """Ruff would break a line up to make room for the comment at its end."""
    lines = [f"{line}\n" for line in code.split("\n")]
    for token in tokenize.generate_tokens(iter(lines.copy()).__next__):
        (row, start), (_, end) = token.start, token.end
        if token.type == tokenize.COMMENT and end > COLUMNS and token.line[:start].strip():
            before = token.line[:start].rstrip()
            lines[row - 1] = f"{before.removesuffix(before.lstrip())}{token.string}\n{before}\n"
    return "".join(lines)
