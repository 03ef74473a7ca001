"""The commands and their options."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from study.cli.options import Options
from study.driver.crew import Crew
from study.errors import BadInput, Stopped
from study.system.deadline import deadline_after
from study.system.ray_jobs import ray_address
from study.system.stopping import Terminated, stoppable

app = typer.Typer(
    help="Hyperparameter and robustness studies of radio modulation classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Study = Annotated[str, typer.Argument(help="A study file, or a preset's name.")]
Folder = Annotated[Path, typer.Argument(help="A study's folder, such as results/mine.")]
Folders = Annotated[list[Path], typer.Argument(help="The folders of one or more studies.")]
Out = Annotated[Path, typer.Option(help="Each study lands in OUT/<name>.")]
Address = Annotated[
    str | None,
    typer.Option(
        help="A Ray cluster: auto on its head; local for a private one. Default: RAY_ADDRESS, or "
        "else this machine."
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in search.trials=40."),
]
Size = Annotated[
    str | None, typer.Option(help="Apply the file's sizes.SIZE; adds -SIZE to the name.")
]
Run = Annotated[
    str | None,
    typer.Option(help="A final run's id; or a method or arm, for its best seed on validation."),
]
_CLUSTER = typer.Option(metavar="FILE", help="A cluster that `ray up FILE` has brought up.")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.callback()
def _before_any_command() -> None:
    # The garbage collector would spend seconds on walking torch's and Ray's objects, as they are
    # imported and again at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Names and tables hold more than a narrow locale can encode.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


@contextmanager
def _plain_endings() -> Iterator[None]:
    """One message and an exit code in place of a traceback."""
    try:
        yield
    except (BadInput, Stopped) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, BadInput) else 1) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


@contextmanager
def _resumable(advice: str = "The same command resumes.") -> Iterator[None]:
    try:
        with stoppable():
            yield
    except (KeyboardInterrupt, Terminated) as error:
        # After SIGHUP the terminal may be gone.
        with suppress(OSError):
            print(f"Interrupted. {advice}", file=sys.stderr)
        raise typer.Exit(error.status if isinstance(error, Terminated) else 130) from None


@app.command()
def run(
    studies: Annotated[list[str], typer.Argument(help="Study files, or names of presets.")],
    out: Out = Path("results"),
    address: Address = None,
    overrides: Overrides = None,
    size: Size = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try failed runs again.")
    ] = False,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="End by then, as in 8h or 90m, with the best answer so far."
        ),
    ] = None,
    mirror: Annotated[
        str | None,
        typer.Option(
            metavar="URI", help="Keep a copy in a folder or s3://BUCKET/PREFIX, and resume from it."
        ),
    ] = None,
    cluster: Annotated[Path | None, _CLUSTER] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="With --cluster: return once it has started.")
    ] = False,
    progress_to: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run, resume or extend studies."""
    with _plain_endings():
        if cluster and address:
            raise BadInput("give --cluster from another machine, or --address on a node; not both")
        if detach and not cluster:
            raise BadInput("--detach needs --cluster")
        address, deadline = "auto" if cluster else ray_address(address), deadline_after(budget)
        options = Options(
            out, address, overrides or [], size, retry_failed, mirror, budget, deadline, progress_to
        )
        if cluster is None:
            with _resumable(), Crew(address) as crew:
                from study.cli.running import run_studies

                raise typer.Exit(0 if run_studies(studies, options, crew) else 1)
        advice = "What has started goes on; the same command attaches, and `amcstudy stop` ends it."
        with _resumable(advice), Crew(address) as crew:
            from study.cli.campaigns import run_on_cluster

            raise typer.Exit(run_on_cluster(studies, options, cluster, crew, detach=detach))


@app.command()
def stop(folder: Folder, cluster: Annotated[Path, _CLUSTER]) -> None:
    """End a study's campaign on a cluster, and fetch what it has done."""
    with _plain_endings():
        from study.cli.stopping import stop_campaign

        stop_campaign(folder, cluster)


@app.command(hidden=True)
def campaign(action: str, name: str) -> None:
    """What a laptop calls on a cluster's head."""
    from study.cluster.head import answer

    answer(action, name)


@app.command()
def plan(
    study: Study,
    out: Out = Path("results"),
    address: Address = None,
    overrides: Overrides = None,
    size: Size = None,
) -> None:
    """Check a study, and show its arms, runs and cost. Starts nothing."""
    with _plain_endings():
        from study.cli.planning import show_plan
        from study.driver.running import prepare

        address = ray_address(address)
        show_plan(prepare(study, out=out, address=address, overrides=overrides or [], size=size))


@app.command()
def init(
    preset: Annotated[str, typer.Argument(help="The preset to start from.")] = "quickstart-noise",
    to: Annotated[Path | None, typer.Option(help="The file to write. Default: study.yaml.")] = None,
) -> None:
    """Write a commented study file to edit, and list the presets."""
    with _plain_endings():
        from study.cli.presets import write_preset

        write_preset(preset, to or Path("study.yaml"))


@app.command()
def models() -> None:
    """List the models and their parameters."""
    from study.cli.planning import show_models

    show_models()


@app.command()
def status(folder: Folder) -> None:
    """Show a study's progress, failures and best results so far."""
    with _plain_endings():
        from study.cli.status import show_status

        show_status(folder)


@app.command()
def best(folder: Folder) -> None:
    """Print a study file that retrains the winners, with nothing left to search."""
    with _plain_endings():
        from study.cli.best import show_best

        show_best(folder)


@app.command()
def clean(folder: Folder) -> None:
    """Delete the weights of superseded runs. Their records and scores stay."""
    with _plain_endings():
        from study.cli.cleaning import clean

        clean(folder)


@app.command()
def query(
    folders: Folders,
    sql: Annotated[str, typer.Option(help="DuckDB SQL over the tables, such as: FROM summary")],
    output: Annotated[Format, typer.Option("--format")] = Format.table,
) -> None:
    """Ask SQL of the tables of one or more studies."""
    with _plain_endings():
        from study.cli.query import show_query

        show_query(folders, sql, output.value)


@app.command()
def report(folder: Folder) -> None:
    """Write report.html, and the figures as PDF and PNG."""
    with _plain_endings():
        from study.cli.reporting import show_report

        show_report(folder)


@app.command()
def ui(
    folders: Folders,
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
) -> None:
    """Serve the MLflow UI on these studies, and print links to the comparisons."""
    with _plain_endings():
        from study.cli.ui import serve

        serve(folders, port)


@app.command()
def stress(
    folder: Folder,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="KEY=LOW:HIGH",
            help="Of beta, another number of a condition, or a key of your own.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change the trained condition, as in noise=stable."
        ),
    ] = None,
    db: Annotated[
        float | None,
        typer.Option(help="The SNR or Eb/N0, whichever was trained on. Default: as trained."),
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="For each worst condition.")] = 30,
    frames: Annotated[int, typer.Option(min=1, max=100_000, help="A class, for each try.")] = 200,
    address: Address = None,
) -> None:
    """Find where each winner does worst, and how far each axis can go."""
    with _plain_endings(), _resumable():
        from study.cli.stressing import stress_study

        stress_study(folder, ranges or [], settings or [], db, trials, frames, ray_address(address))


@app.command()
def classify(
    folder: Folder,
    files: Annotated[list[Path], typer.Argument(help="SigMF, audio, or raw samples.")],
    run: Run = None,
    symbol_rate: Annotated[float | None, typer.Option(help="Symbols a second, to 2 %.")] = None,
    carrier: Annotated[
        float | None,
        typer.Option(help="Hz; from a complex recording's middle, or in SigMF at RF."),
    ] = None,
    sample_rate: Annotated[
        float | None, typer.Option(help="Hz. It overrides a file's header.")
    ] = None,
    sample_type: Annotated[
        str | None, typer.Option(help="cf32, ci32, ci16, ci8 or cu8. Default: by the suffix.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(help="The one to use, from 0; or iq for a stereo pair.")
    ] = None,
    samples_per_symbol: Annotated[
        int | None, typer.Option(help="Of the data set that the model was trained on.")
    ] = None,
    assumed_snr_db: Annotated[
        float | None, typer.Option(help="For pointset and the image models, which need the scale.")
    ] = None,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Also classify stretches that look like noise.")
    ] = False,
    same_rate: Annotated[
        bool, typer.Option("--same-rate", help="The recording has the model's samples a symbol.")
    ] = False,
    synchronised: Annotated[
        bool, typer.Option("--synchronised", help="Carrier and timing are already recovered.")
    ] = False,
    follow_retunes: Annotated[
        bool, typer.Option("--follow-retunes", help="The signal moves with each SigMF retune.")
    ] = False,
    dc: Annotated[
        str | None,
        typer.Option(help="remove or keep. Default: remove, unless it may be a carrier."),
    ] = None,
    output: Annotated[Format, typer.Option("--format")] = Format.table,
) -> None:
    """Name the modulation in recordings, with a trained run."""
    with _plain_endings():
        from study.cli.using import classify_files

        whole = classify_files(
            folder,
            run,
            files,
            output.value,
            symbol_rate=symbol_rate,
            carrier=carrier,
            sample_rate=sample_rate,
            sample_type=sample_type,
            channels=channels and channels.lower(),
            samples_per_symbol=samples_per_symbol,
            assumed_snr_db=assumed_snr_db,
            keep_all=keep_all,
            same_rate=same_rate,
            synchronised=synchronised,
            follow_retunes=follow_retunes,
            dc=dc,
        )
    raise typer.Exit(0 if whole else 2)


@app.command()
def export(
    folder: Folder,
    to: Annotated[Path, typer.Option(help="The file to write, such as model.onnx.")],
    run: Run = None,
) -> None:
    """Write a trained network as ONNX, with its class names and input recipe."""
    with _plain_endings():
        from study.cli.using import export_run

        export_run(folder, run, to)
