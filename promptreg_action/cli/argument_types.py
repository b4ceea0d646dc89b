"""Reads the values of flags."""

import argparse


def not_negative(word: str) -> float:
    if not word.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"must be a number from 0, not {word!r}")
    return float(word)


def prices(word: str) -> tuple[float, float]:
    read, comma, written = word.partition(",")
    if not comma:
        raise argparse.ArgumentTypeError(f"must be two prices, as in 0.4,1.6, not {word!r}")
    return not_negative(read), not_negative(written)


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, not {word!r}")
    return int(word)


def shard(word: str) -> tuple[int, int] | None:
    """Read I/N. The action passes an empty text for no shard."""
    number, _, shards = (part.strip() for part in word.partition("/"))
    if word and not (number.isdecimal() and shards.isdecimal() and 1 <= int(number) <= int(shards) <= 10_000):
        raise argparse.ArgumentTypeError(f"must be like 2/4, counting from 1, not {word!r}")
    return (int(number), int(shards)) if word else None


def reason(text: str) -> str:
    if not text.strip(" .\t\n"):
        raise argparse.ArgumentTypeError("say why the losses are intended")
    return text


def switch(word: str) -> bool:
    if word.strip().lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"must be true or false, not {word!r}")
    return word.strip().lower() == "true"


class Version(argparse.Action):
    """This prints the version for `--version`."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # too slow to import on every commit

        print(f"promptreg {version('promptreg-action')}")
        parser.exit()
