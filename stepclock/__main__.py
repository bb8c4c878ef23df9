"""The `stepclock` command in a process of its own."""

from stepclock.base.ending import ending_at_once
from stepclock.cli.main import main


def run() -> None:
    with ending_at_once():
        main(prog_name="stepclock")


if __name__ == "__main__":
    run()
