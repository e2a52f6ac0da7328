from .api import polish as polish
from .api import solve as solve
from .core.classes import Candidates as Candidates
from .core.classes import Linear as Linear
from .core.constraints import Share as Share
from .core.drift import DriftWarning as DriftWarning
from .core.errors import InputError as InputError
from .core.instance import Instance as Instance
from .core.result import Result as Result
from .core.team import Team as Team
from .estimator import TeamEstimator as TeamEstimator
from .fitting.fit import fit as fit
from .io.instances import read_instance as read_instance
from .io.instances import write_instance as write_instance
from .io.table_options import read_table as read_table
from .io.teams import load_team as load_team
from .reduction.flow_model import flow_model as flow_model
from .report.html import write_report as write_report
from .report.sql import to_sql as to_sql
from .scoring.cross_fitting import cross_fit as cross_fit
from .validation.comparison import compare as compare
from .validation.evaluation import evaluate as evaluate
from .validation.frontier import frontier as frontier

__version__: str
