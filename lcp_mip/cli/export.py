"""`lcp-mip export`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.options import SolveOptions

_OF_A_RUN = "solver", "formulation", "presolve", "time_limit", "seed", "checkpoint", "scheduler"


@arguments.command(
    "--output --json --policy --router --min-leaf --max-bins --max-deferral --max-ai-share --cost"
)
@click.argument("instance", type=arguments.TABLE)
@arguments.options_of(SolveOptions, without=(*_OF_A_RUN, "ridge"))
@arguments.output_option(
    type=arguments.Written(),
    metavar="MODEL",
    help="The file to write: MODEL.lp or MODEL.mps.",
    required=True,
)
@arguments.json_option
@arguments.table_options
def command(instance: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write the flow MIP of INSTANCE as an LP or MPS file, for any solver.

    It takes the options of `solve` that state the problem. Comments at the top of the file name
    the actions, the humans and the splits. For an exact answer, set your solver's relative and
    absolute gaps to 0. An LP file maximises the team's objective, and an MPS file minimises its
    negative.

    \b
    Example:
      lcp-mip export instance.csv --policy tree:1 --max-deferral 0.3 -o model.lp
    """
    from lcp_mip.io.instances import read_instance
    from lcp_mip.reduction.flow_model import file_format, flow_model

    ending = file_format(output)
    # Nothing is solved here, so no class is refused for the time that its search would take.
    flow = flow_model(read_instance(instance), **options, time_limit=0)
    flow.write(output)
    variables, constraints = flow.model.nvariables(), flow.model.nconstraints()
    sense = "maximize" if ending == "lp" else "minimize"
    values = {"variables": variables, "constraints": constraints, "factor": flow.factor}
    text = f"Wrote {variables:,} variables and {constraints:,} constraints to {output}"
    values |= {"output": output, "sense": sense, "max_bins": flow.max_bins}
    outputs.emit(as_json, values, f"{text}\n{flow.optimum_text(ending)}")
