"""The `nlda` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import Any

import click

import nldacli
from nldacli.cli.common import interrupts
from nldacli.cli.evaluate import evaluate
from nldacli.cli.experiments import datasets, select_architecture, train
from nldacli.cli.explain import explain
from nldacli.cli.export import export
from nldacli.cli.predict import predict
from nldacli.cli.report import report
from nldacli.cli.update import update
from nldacli.errors import InputError


def _how_to_resume() -> str:
    resumes = {"train", "select-architecture"} & set(sys.argv[1:2])
    return " Finished runs are kept, and the same command resumes." if resumes else ""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are used, and not by the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Turn what can be explained into one message and an exit status."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                if interrupts.pressed.is_set():  # a library may have discarded it, or raised something else
                    raise KeyboardInterrupt
        except InputError as error:
            status, message = 2, f"Error: {error}"
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            status, message = 2, f"Error: {place}{error.strerror or error}."
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                status, message = 1, message + _how_to_resume()
        except MemoryError:
            status, message = 1, "Error: this machine has run out of memory."
        except KeyboardInterrupt:
            click.echo(f"Interrupted.{_how_to_resume()}", err=True)
            interrupts.answered.set()
            ctx.exit(interrupts.STATUS)
        from nldacli.cli.common.output import say

        say(message)
        ctx.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(nldacli.__version__, prog_name="nlda")
def commands() -> None:
    """Nonlinear discriminant analysis. Train models on a table, find which inputs matter, explain and test the
    models, and apply them to new rows.

    \b
    Start with:
      nlda train iris
      nlda train patients.csv --target diagnosis
    """


for command in (train, select_architecture, explain, evaluate, update, report, predict, export, datasets):
    command.short_help = (command.help or "").partition("\n")[0]  # click would cut it to fit one line
    commands.add_command(command)


def main() -> None:
    interrupts.stop_on_ctrl_c(f"Interrupted.{_how_to_resume()}")
    # The cores are shared out by --jobs. A BLAS with threads of its own would also make results depend on them.
    for name in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{name}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Numba and SciPy make many objects and little garbage. Searching them is a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    commands(prog_name="nlda", obj={"may_fork": sys.platform == "linux"})  # macOS's own libraries do not survive it
